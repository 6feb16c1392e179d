import { InvalidInput } from '../../../runtime/invalid-input.ts';
import { withLibpqSsl } from './ssl-parameters.ts';

const PARTS = /^(?<before>postgres(?:ql)?:\/\/(?:[^/?]*@)?)(?<hosts>[^/?@]*)(?<path>\/[^?]*)?(?<query>\?.*)?$/;

export interface Location {
  /** One URL for each server that may be the primary. */
  readonly urls: string[];
  /** The URL without credentials, for logs and errors. */
  readonly shown: string;
}

export const isPostgresUrl = (text: string): boolean => /^postgres(ql)?:\/\//.test(text);

/** Splits libpq's comma-separated hosts, which `pg` does not support. Errors omit the URL: it may hold a password. */
export function locationOf(url: string): Location {
  const { before, hosts = '', path = '', query = '' } = PARTS.exec(url)?.groups ?? {};
  const isHost = (host: string): boolean => URL.canParse(`postgres://${host}`);
  if (before === undefined || path.includes('@') || !hosts.split(',').every(isHost)) {
    throw new InvalidInput(
      'The store must be a URL such as postgres://user:password@host:5432/database, with special characters percent-encoded',
    );
  }
  return {
    urls: hosts.split(',').map((host) => `${before}${host}${path}${withLibpqSsl(query)}`),
    shown: `postgres://${hosts}${path}`,
  };
}
