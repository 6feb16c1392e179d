import { exactJsonOf, parseExactJson } from '../../message/exact-json.ts';
import { credentials } from './credentials.ts';

const TIMEOUT_MS = 60_000;

export class ApiError extends Error {
  constructor(
    /** 0 if there was no answer. */
    readonly status: number,
    readonly kind: string,
    reason: string,
  ) {
    super(reason);
  }

  /**
   * Like RabbitMQ, the broker sends `not_authorized` for a bad login, and `not_authorised` for a missing permission.
   */
  get isBadLogin(): boolean {
    return this.kind === 'not_authorized';
  }
}

const apiEvents = new EventTarget();
let passwordChange: Promise<unknown> = Promise.resolve();

/** `changed` fires after each change that the console makes, and `refused` when its credentials are refused. */
export function onApiEvent(signal: 'changed' | 'refused', listener: () => void): () => void {
  apiEvents.addEventListener(signal, listener);
  return () => apiEvents.removeEventListener(signal, listener);
}

/** A template tag that encodes each name in a path. */
export function path(fixed: TemplateStringsArray, ...names: (string | number)[]): string {
  return String.raw(fixed, ...names.map(encodeURIComponent));
}

/** The default exchange has no name, so paths use an alias. */
export const exchangeAlias = (name: string): string => name || 'amq.default';

export async function request<Answer>(method: string, target: string, body?: object): Promise<Answer> {
  // A browser resolves a `.` or `..` segment however it is encoded, so the request would reach something else.
  if (/\/\.\.?(\/|\?|$)/.test(target)) {
    throw new ApiError(400, 'bad_name', 'A browser cannot address the names “.” and “..”. Use an AMQP client.');
  }
  const authorization = credentials.authorization ?? 'Basic';
  const response = await fetch(`api/${target}`, {
    method,
    headers: { authorization, 'content-type': 'application/json' },
    body: body && exactJsonOf(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new ApiError(0, 'unreachable', 'The broker does not answer.');
  });
  if (!response.ok) throw await refusalOf(response, authorization);
  const text = await response.text();
  return (text === '' ? undefined : parseExactJson(text)) as Answer;
}

/** Sends a request, and then reloads all the data on the page. */
export async function change<Answer>(method: 'PUT' | 'POST' | 'DELETE', target: string, body?: object) {
  const answer = await request<Answer>(method, target, body);
  announceChange();
  return answer;
}

/** Changes the account that is logged in, and carries on with its new password. */
export async function changeOwnAccount(name: string, account: { password: string; tags: string }): Promise<void> {
  const changing = request('PUT', path`users/${name}`, account).then(() => credentials.keep(name, account.password));
  passwordChange = Promise.allSettled([changing]);
  await changing;
  announceChange();
}

function announceChange(): void {
  apiEvents.dispatchEvent(new Event('changed'));
}

/** Throws if the target exists, because a PUT would silently replace it. */
export async function throwIfExists(target: string): Promise<void> {
  const existing = await request('GET', target).catch((error) => {
    if (!(error instanceof ApiError && error.status === 404)) throw error;
  });
  if (existing) throw new Error('That name is taken. Choose another.');
}

async function refusalOf(response: Response, authorization: string): Promise<ApiError> {
  // A proxy's error page is not JSON.
  const { error = '', reason = `HTTP status ${response.status}` } = await response.json().catch(() => ({}));
  const refusal = new ApiError(response.status, error, reason);
  if (refusal.isBadLogin) {
    // A poll that overlaps a password change is refused, which must not log the user out.
    passwordChange.then(
      () => authorization === credentials.authorization && apiEvents.dispatchEvent(new Event('refused')),
    );
  }
  return refusal;
}

export const errorOf = (thrown: unknown): Error => (thrown instanceof Error ? thrown : new Error(String(thrown)));
