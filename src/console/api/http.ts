import { exactJsonOf, parseIfJson } from '../../message/exact-json.ts';
import { credentials } from './credentials.ts';
import { ApiError, noAnswer, refusalOf, UnknownOutcome } from './errors.ts';
import { encodeName } from './names.ts';

export { ApiError, errorOf } from './errors.ts';

const TIMEOUT_MS = 60_000;

const apiEvents = new EventTarget();
let passwordChange: Promise<unknown> = Promise.resolve();

/** `changed` fires after each change that the console makes, and `refused` when its credentials are refused. */
export function onApiEvent(signal: 'changed' | 'refused', listener: () => void): () => void {
  apiEvents.addEventListener(signal, listener);
  return () => apiEvents.removeEventListener(signal, listener);
}

/** As in RabbitMQ, `queues/detailed` and two paths under `users` are routes of their own, unless a letter is escaped. */
const ROUTE_WORDS = /^(?:detailed|without-permissions|bulk-delete)$/;

const escapeFirstLetter = (word: string): string => `%${word.charCodeAt(0).toString(16)}${word.slice(1)}`;

/** A template tag that encodes each name in a path. */
export function path(fixed: TemplateStringsArray, ...names: (string | number)[]): string {
  return String.raw(fixed, ...names.map((name) => encodeName(name).replace(ROUTE_WORDS, escapeFirstLetter)));
}

/** The default exchange has no name, so paths use an alias. */
export const exchangeAlias = (name: string): string => name || 'amq.default';

interface RequestOptions {
  readonly timeoutMs?: number;
  readonly headers?: Record<string, string>;
  onHeaders?(headers: Headers): void;
}

/** For a request that changes nothing. Use `change` for any other. */
export async function request<Answer>(
  method: string,
  target: string,
  body?: object,
  { timeoutMs = TIMEOUT_MS, headers, onHeaders }: RequestOptions = {},
): Promise<Answer> {
  // A browser resolves a `.` or `..` segment however it is encoded, so the request would reach something else.
  if (/\/\.\.?(\/|\?|$)/.test(target)) {
    throw new ApiError(400, 'bad_name', 'A browser cannot address the names “.” and “..”.', 'Use an AMQP client.');
  }
  const authorization = credentials.authorization ?? 'Basic';
  const [response, text] = await fetch(`api/${target}`, {
    method,
    headers: { ...headers, authorization, 'content-type': 'application/json' },
    body: body instanceof Blob ? body : body && exactJsonOf(body),
    // With the cache on, a browser holds a request back while an earlier one for the same address is unanswered.
    cache: 'no-store',
    signal: AbortSignal.timeout(timeoutMs),
  })
    .then(async (answer) => [answer, await answer.text()] as const)
    .catch(() => {
      throw noAnswer();
    });
  onHeaders?.(response.headers);
  const json = parseIfJson(text);
  if (response.ok && (text === '' || json !== undefined)) return json as Answer;
  const { error = '', reason } = (json ?? {}) as { error?: string; reason?: string };
  // An answer without the broker's JSON comes from a proxy.
  if (reason === undefined && (response.ok || response.status >= 500)) throw noAnswer();
  const refusal = refusalOf(response.status, error, reason ?? `The answer was HTTP status ${response.status}`, target);
  if (refusal.isBadLogin) {
    // A poll that overlaps a password change is refused, which must not log the user out.
    passwordChange.then(
      () => authorization === credentials.authorization && apiEvents.dispatchEvent(new Event('refused')),
    );
  }
  throw refusal;
}

/** An `If-Match` or `If-None-Match` header. */
export type Condition = Record<string, string>;

/** Sends a request, and then reloads all the data on the page. Throws `UnknownOutcome` if the answer is lost. */
export function change<Answer>(
  method: 'PUT' | 'POST' | 'DELETE',
  target: string,
  body?: object,
  condition?: Condition,
): Promise<Answer> {
  return sendOnce<Answer>(method, target, body, condition).finally(announceChange);
}

/** As `change` for each target in turn, but the page is reloaded only once. It stops at the first failure. */
export async function changeEach(method: 'POST', targets: string[]): Promise<void> {
  try {
    for (const target of targets) await sendOnce(method, target);
  } finally {
    announceChange();
  }
}

/** A browser silently repeats a request whose connection is cut, so each has an id that the broker takes only once. */
function sendOnce<Answer>(method: string, target: string, body?: object, condition?: Condition): Promise<Answer> {
  const headers = { ...condition, 'x-leveret-once': crypto.getRandomValues(new Uint32Array(4)).join('-') };
  return request<Answer>(method, target, body, { headers }).catch((error) => {
    throw error instanceof ApiError && leavesOutcomeUnknown(error) ? new UnknownOutcome() : error;
  });
}

/** In a cluster, it may be another node's answer that is lost. */
const leavesOutcomeUnknown = ({ status, kind, message }: ApiError): boolean =>
  status === 0 || kind === 'repeated_request' || (status === 503 && message.includes('did not answer'));

/** The broker refuses a change at this path that would leave no administrator. */
export const guardedUserPath = (name: string): string => path`users/${name}?keep-administrator=true`;

/** Changes the account that is logged in, and carries on with its new password. */
export async function changeOwnAccount(
  name: string,
  account: { password: string; tags: string[] },
  condition: Condition,
): Promise<void> {
  const changing = sendOnce('PUT', guardedUserPath(name), account, condition).then(() =>
    credentials.keep(name, account.password),
  );
  passwordChange = Promise.allSettled([changing]);
  await changing;
  announceChange();
}

function announceChange(): void {
  apiEvents.dispatchEvent(new Event('changed'));
}

/** Throws if the target exists, because declaring it again would succeed and look like adding it. */
export async function throwIfExists(target: string): Promise<void> {
  const existing = await request('GET', target).catch((error) => {
    if (!(error instanceof ApiError && error.status === 404)) throw error;
  });
  if (existing) throw new Error('That name is taken. Choose another.');
}
