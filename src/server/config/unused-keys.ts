// Handles the configuration keys that no code has read.

import { InvalidInput } from '../../runtime/invalid-input.ts';
import { didYouMean } from '../../runtime/suggestion.ts';
import { APPLICATIONS } from './erlang/names.ts';
import { GUARDS, isAmong, LOGIN_TUNING, MEANINGLESS, patternsIn, refusalFor } from './key-table.ts';
import type { Entry, Layers } from './layers.ts';

/** Three edits lead from the LDAP back end's application to the HTTP back end's. */
const MAX_EDITS_IN_APPLICATION = 2;
const MEANINGLESS_KEYS = Object.values(MEANINGLESS).join(' ');

/** An Erlang setting that Leveret does not know may guard access if its name has one of these. */
const GUARD_WORDS =
  /anonymous|auth|cors|credential|^default_|^definitions|listener|login|loopback|password|restrictions|ssl|interceptor/;

/** Returns a warning about keys that have no effect. Throws for a key that is unsupported or misspelt. */
export function checkUnusedKeys(layers: Layers): string[] {
  const ignored = layers.unused.filter((entry) => {
    if (isAmong(LOGIN_TUNING, entry.key)) return true;
    if (isHarmless(entry)) return false;
    refuseMisspeltApplication(entry);
    if (isAmong(MEANINGLESS_KEYS, entry.key) || isInternal(entry, layers)) return true;
    if (entry.erlang === 'compound')
      throw new InvalidInput(`${entry.place}: Leveret does not support ${entry.key} in this form`);
    throw misspelt(entry, [...layers.knownKeys, ...patternsIn(MEANINGLESS_KEYS).filter((key) => /^[\w.]+$/.test(key))]);
  });
  return ignored.length > 0 ? [`These settings have no effect here: ${ignored.map(({ key }) => key).join(', ')}`] : [];
}

/** Returns false for a key that is never refused, and throws for one whose value asks for what Leveret lacks. */
function isHarmless({ key, value, place }: Entry): boolean {
  const refusal = refusalFor(key);
  if (!refusal) return false;
  if (refusal.harmless?.test(value)) return true;
  const outcome = GUARDS.includes(refusal) ? 'with less protection than it asks for' : 'without it';
  throw new InvalidInput(`${place}: Leveret does not support ${key}, and will not start ${outcome}. ${refusal.advice}`);
}

/**
 * Erlang files have no schema, so an unknown name in one is no error. Either RabbitMQ ignores it too, or it tunes
 * RabbitMQ's own processes.
 */
function isInternal({ key, erlang }: Entry, layers: Layers): boolean {
  return erlang !== undefined && !GUARD_WORDS.test(key) && !layers.knownKeys.has(key.replace(/\.[^.]*$/, ''));
}

/** Other applications' settings mean nothing here, but `{rabbitmq, [{default_pass, …}]}` was meant for `rabbit`. */
function refuseMisspeltApplication({ key, place, erlang }: Entry): void {
  const [, application, setting = ''] = /^erlang\.(\w+)\.(.*)/.exec(key) ?? [];
  if (!erlang || !application || !GUARD_WORDS.test(setting)) return;
  const suggestion = didYouMean(application, APPLICATIONS, MAX_EDITS_IN_APPLICATION);
  if (suggestion) throw new InvalidInput(`${place}: there is no application ${application}.${suggestion}`);
}

function misspelt({ key, place }: Entry, known: string[]): InvalidInput {
  const lastPart = key.split('.').at(-1) as string;
  const candidates = known.map((candidate) => candidate.replace(/NAME$/, () => lastPart));
  return new InvalidInput(`${place}: there is no setting ${key}.${didYouMean(key, candidates)}`);
}
