// Turns the broker's refusals, which are worded for programs, into what happened and what to do about it.
import { nameText } from '../components/format.ts';
import { decodeName } from './names.ts';

export class ApiError extends Error {
  constructor(
    /** 0 if there was no answer. */
    readonly status: number,
    readonly kind: string,
    summary: string,
    readonly advice = '',
  ) {
    super(summary);
  }

  /**
   * Like RabbitMQ, the broker sends `not_authorized` for a bad login, and `not_authorised` for a missing permission.
   */
  get isBadLogin(): boolean {
    return this.kind === 'not_authorized';
  }

  /** Whether the broker is down, hung or out of service, as opposed to refusing this request. */
  get isOutage(): boolean {
    return this.status === 0 || this.status > 500;
  }
}

/** A change that the broker may or may not have carried out. */
export class UnknownOutcome extends ApiError {
  constructor(summary = 'It is not known whether this was done.') {
    super(0, 'unknown_outcome', summary, 'The broker’s answer did not arrive. Check before you try again.');
  }
}

export const errorOf = (thrown: unknown): Error => (thrown instanceof Error ? thrown : new Error(String(thrown)));

export const noAnswer = (): ApiError =>
  new ApiError(
    0,
    'unreachable',
    'The broker does not answer.',
    'Check that it is running and can be reached from here.',
  );

const CHECK_THE_NAME = 'Check the name and the vhost. It may have been deleted.';

/** The first pattern that matches the reason decides. Without a summary, the reason itself is shown. */
const WORDINGS: [pattern: RegExp, advice: string, summary?: string][] = [
  [/reserved prefix/, 'Choose another name.', 'Names that start with “amq.” are kept for the broker’s own use.'],
  [/on the default exchange/, 'Choose another exchange.', 'The default exchange cannot be bound, changed or deleted.'],
  [/internal exchange/, 'Publish to an exchange that is bound to it.'],
  [/exclusive access/, 'Only the connection that declared it can use it. Closing that connection deletes it.'],
  [/inequivalent arg/, 'It exists with other settings. Use those, or choose another name.'],
  [
    /access virtual host|access to vhost/,
    'Pick another vhost, or give the user permissions in this one under Users, as an administrator.',
    'You have no permissions in this vhost.',
  ],
  [/access to .* refused/s, 'An administrator can give this permission, on the user’s page under Users.'],
  [/^Not administrator user/, 'Log in as a user who has it.', 'This needs the tag “administrator”.'],
  [/^Not monitor user/, 'Ask an administrator for it.', 'This needs the tag “monitoring”.'],
  [/^Not policymaker or monitor/, 'Ask an administrator for one.', 'This needs the tag “policymaker” or “monitoring”.'],
  [/^the cursor is not for/, 'Go to the first page.', 'This page of the search is no longer there.'],
  [
    /is not a condition\./,
    'Give a field, one of = != ~ !~ < <= > >=, and a value. To search the text, write body~WORD.',
    'That is not a condition.',
  ],
  [/^too many jobs/, 'Wait for one to end, or cancel one under Jobs.'],
  [/^Not management user/, 'Ask an administrator for it.', 'This needs the tag “management”.'],
  [/^User not authorised/, 'Ask an administrator for the tag that it needs.', 'Your tags do not allow this.'],
  [/: it exists already$/, 'Choose another.', 'That name is taken.'],
  [/^Someone has (changed|deleted)/, 'Nothing was saved. Check how it is now.'],
  [/protected from deletion/, 'Lift the protection first, with “leveret ctl disable_vhost_deletion_protection”.'],
  [/operator policies are switched off/, 'That is set in the broker’s configuration.'],
  [/^Publishers are blocked/, 'Nothing was sent. Try again when the alarm has cleared.'],
  [/could not be stored yet/, 'Do not repeat it: the broker keeps trying. A restart before then would undo it.'],
];

const ADVICE_BY_STATUS: Record<number, string> = {
  400: 'Correct that, and try again.',
  401: 'Ask an administrator for the tag or the permissions that this needs.',
  403: 'Open the console at the broker’s own address, or ask an administrator.',
  404: CHECK_THE_NAME,
  413: 'Send less at a time.',
  500: 'The broker’s log has the details.',
};

/** `target` is the request's path, which names what a bare "not found" is about. */
export function refusalOf(status: number, kind: string, reason: string, target: string): ApiError {
  const missing = status === 404 && missingIn(target, reason);
  if (missing) return new ApiError(status, kind, `There is no ${missing}.`, CHECK_THE_NAME);
  // A quoted name may contain any words, and must not decide the advice.
  const words = reason.replace(/(?<!\w)'.*?'(?!\w)/gs, "''");
  const [, advice, summary] = WORDINGS.find(([pattern]) => pattern.test(words)) ?? [];
  const usual = ADVICE_BY_STATUS[status] ?? (status > 500 ? 'Try again in a moment.' : '');
  return new ApiError(status, kind, summary ?? sentenceOf(reason), advice ?? usual);
}

function missingIn(target: string, reason: string): string | undefined {
  const [list = '', ...names] = target.replace(/\?.*/, '').split('/').map(decodeName);
  const named = (kind: string, name = ''): string => `${kind} “${nameText(name)}”`;
  if (reason === 'vhost_not_found') return 'such vhost';
  if (reason !== 'Not Found' && !/^\w+_not_found$/.test(reason)) return undefined;
  if (names.length === 1 && /^(connections|users|vhosts)$/.test(list)) return named(list.slice(0, -1), names[0]);
  // A longer path may name something within the queue or the exchange, which is what is missing.
  if (names.length <= 3 && names[1] && /^(queues|exchanges)$/.test(list)) return named(list.slice(0, -1), names[1]);
  return `such ${/^(\w+)_not_found$/.exec(reason)?.[1] ?? 'item'}`;
}

/** Drops an AMQP reply code, such as `403 ACCESS_REFUSED - `. A leading field name keeps its case. */
function sentenceOf(reason: string): string {
  const text = reason.replace(/^(\d{3} )?[A-Z_]+ - /, '').replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
  return /[.?!]$/.test(text) ? text : `${text}.`;
}
