// `pg` reads a URL's TLS parameters in its own way. This rewrites them so that they mean what they do to libpq.
import { accessSync, constants } from 'node:fs';
import { InvalidInput } from '../../../runtime/invalid-input.ts';
import { errorCode } from '../../../runtime/startup-error.ts';

/** `pg` cannot fall back between TLS and plain text, so `allow` and `prefer` get libpq's first try. */
const MODES = new Map([
  ['disable', 'disable'],
  ['allow', 'disable'],
  ['prefer', 'require'],
  ['require', 'require'],
  ['no-verify', 'require'],
  ['verify-ca', 'verify-ca'],
  ['verify-full', 'verify-full'],
]);
/** `ssl` is a parameter of `pg`'s own, and keeps its meaning. */
const MODES_OF_SSL = new Map([
  ['true', 'verify-full'],
  ['1', 'verify-full'],
  ['no-verify', 'require'],
  ['false', 'disable'],
  ['0', 'disable'],
]);
const FILES = ['sslrootcert', 'sslcert', 'sslkey'];

/** Takes and returns a query with its `?`, or an empty one. */
export function withLibpqSsl(query: string): string {
  const parameters = new URLSearchParams(query);
  const trustsSystem = parameters.get('sslrootcert') === 'system';
  const mode = modeOf(parameters) ?? (trustsSystem ? 'verify-full' : undefined);
  if (trustsSystem && mode !== 'verify-full') throw invalid('sslrootcert=system needs sslmode=verify-full');
  if (mode === 'verify-ca' && !parameters.get('sslrootcert')) throw invalid('sslmode=verify-ca needs sslrootcert=FILE');
  const dropped = ['ssl', 'sslmode', 'uselibpqcompat', ...(mode === 'disable' ? FILES : [])];
  if (trustsSystem) dropped.push('sslrootcert');
  for (const name of FILES.filter((name) => !dropped.includes(name))) checkReadable(name, parameters.get(name));
  if (mode === undefined) return query;
  const kept = query
    .slice(1)
    .split('&')
    .filter((pair) => !dropped.includes(pair.split('=')[0] as string));
  return `?${[...kept, `sslmode=${mode}`, 'uselibpqcompat=true'].join('&')}`;
}

function modeOf(parameters: URLSearchParams): string | undefined {
  const [given, ssl] = [parameters.getAll('sslmode').at(-1), parameters.get('ssl')];
  if (given !== undefined && !MODES.has(given)) {
    throw invalid('sslmode must be disable, allow, prefer, require, verify-ca or verify-full');
  }
  if (ssl !== null && !MODES_OF_SSL.has(ssl)) throw invalid('ssl must be true or false. Use sslmode');
  return MODES.get(given ?? '') ?? MODES_OF_SSL.get(ssl ?? '');
}

function checkReadable(name: string, path: string | null): void {
  try {
    if (path) accessSync(path, constants.R_OK);
  } catch (error) {
    throw invalid(`the file of ${name}, ${path}, cannot be read (${errorCode(error)})`);
  }
}

const invalid = (cause: string): Error => new InvalidInput(`In the store's URL, ${cause}`);
