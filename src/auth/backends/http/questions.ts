// A question to the HTTP back end's service, and the cache that all logins share.
import { createHmac, randomBytes } from 'node:crypto';
import type { Clock } from '../../../runtime/clock.ts';
import type { CacheSettings, HttpBackendSettings } from '../settings.ts';

const MAX_CACHED = 100_000;

export type Subject = keyof HttpBackendSettings['urls'];

interface Answer {
  readonly isAllowed: boolean;
  readonly tags: readonly string[];
}

/** Rejects if the service gives no proper answer. */
export type Ask = (subject: Subject, fields: Record<string, string>) => Promise<Answer>;

/**
 * A failure is never kept. Questions are kept as digests, because some hold a password. Equal ones share a request, as
 * when all of an application's clients connect again at once.
 */
export function cached(ask: Ask, { ttlMs, keepsRefusals }: CacheSettings, clock: Clock): Ask {
  const salt = randomBytes(32);
  /** In the order of their expiry. */
  const entries = new Map<string, { readonly answer: Answer; readonly expiresAtMs: number }>();
  const asking = new Map<string, Promise<Answer>>();
  return async (subject, fields) => {
    const key = createHmac('sha256', salt)
      .update(JSON.stringify([subject, fields]))
      .digest('base64');
    const entry = entries.get(key);
    if (entry && clock.nowMs() < entry.expiresAtMs) return entry.answer;
    const shared = asking.get(key);
    if (shared) return shared;
    const asked = ask(subject, fields);
    asking.set(key, asked);
    const answer = await asked.finally(() => asking.delete(key));
    entries.delete(key);
    for (const [oldest, { expiresAtMs }] of entries) {
      if (entries.size < MAX_CACHED && clock.nowMs() < expiresAtMs) break;
      entries.delete(oldest);
    }
    if (answer.isAllowed || keepsRefusals) entries.set(key, { answer, expiresAtMs: clock.nowMs() + ttlMs });
    return answer;
  };
}
