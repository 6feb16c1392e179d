// Conditions that a change may carry. A request without them is handled as RabbitMQ handles it.
import { createHash } from 'node:crypto';
import type { ApiRequest } from './api-request.ts';
import { HttpError } from './errors.ts';

/** The part of an account that decides whether it can log in as an administrator. */
export interface Candidate {
  readonly name: string;
  readonly tags: readonly string[];
  readonly hasPassword: boolean;
}

const entityTagOf = (json: object): string =>
  `"${createHash('sha256').update(JSON.stringify(json)).digest('base64url').slice(0, 22)}"`;

/** Gives the answer an `ETag`, which a later change may name in `If-Match`. */
export function tagged<Json extends object>(request: ApiRequest, json: Json): Json {
  request.hono.header('etag', entityTagOf(json));
  return json;
}

/** Obeys `If-Match` and `If-None-Match`. `current` is what a GET would answer now, and `subject` names it in errors. */
export function checkVersion(request: ApiRequest, subject: string, current: object | undefined): void {
  const { req } = request.hono;
  const [wanted, unwanted] = [req.header('if-match'), req.header('if-none-match')];
  // A proxy that compresses an answer marks its tag as weak.
  const namesCurrent = (tags: string): boolean =>
    current !== undefined &&
    tags.split(',').some((tag) => ['*', entityTagOf(current)].includes(tag.trim().replace(/^W\//, '')));
  if (wanted !== undefined && !namesCurrent(wanted)) {
    const what = current ? 'changed' : 'deleted';
    throw new HttpError(412, `${what}_meanwhile`, `Someone has ${what} ${subject} since you read it`);
  }
  if (unwanted !== undefined && namesCurrent(unwanted))
    throw new HttpError(412, 'already_exists', `Cannot add ${subject}: it exists already`);
}

/**
 * Obeys `keep-administrator=true`. `changed` are the accounts after the change, with no tags for a deleted one. The
 * requester is an administrator, so only a change to the requester's own stored account can leave none.
 */
export function checkAdministratorRemains(request: ApiRequest, changed: Candidate[]): void {
  const { user, broker } = request;
  const isRequesterChanged = user.stored === user && changed.some(({ name }) => name === user.name);
  if (request.query('keep-administrator') !== 'true' || !isRequesterChanged) return;
  const stored = broker.users.all.map(({ name, account }) => ({
    ...account,
    hasPassword: account.password.hash !== '',
    name,
  }));
  const accounts = new Map([...stored, ...changed].map((account) => [account.name, account]));
  // HTTP's Basic scheme ends a name at its first colon.
  const canAdminister = ({ name, tags, hasPassword }: Candidate): boolean =>
    tags.includes('administrator') && hasPassword && !name.includes(':');
  if ([...accounts.values()].some(canAdminister)) return;
  const reason = 'No administrator who can log in would be left. First give another user the tag administrator';
  throw new HttpError(412, 'last_administrator', reason);
}
