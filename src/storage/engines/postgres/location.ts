import { InvalidInput } from '../../../runtime/invalid-input.ts';

const PARTS = /^(?<before>postgres(?:ql)?:\/\/(?:[^/?]*@)?)(?<hosts>[^/?@]*)(?<path>\/[^?]*)?(?<query>\?.*)?$/;

export interface Location {
  /** One for each server that may be the primary. */
  readonly urls: string[];
  /** For logs and errors: it has no password. */
  readonly shown: string;
}

export const isPostgresUrl = (text: string): boolean => /^postgres(ql)?:\/\//.test(text);

/** As in libpq, several hosts may be listed with commas, which `pg` does not understand. No error quotes the URL. */
export function locationOf(url: string): Location {
  const { before, hosts = '', path = '', query = '' } = PARTS.exec(url)?.groups ?? {};
  const isHost = (host: string): boolean => URL.canParse(`postgres://${host}`);
  if (before === undefined || path.includes('@') || !hosts.split(',').every(isHost)) {
    throw new InvalidInput(
      'The store must be a URL such as postgres://user:password@host:5432/database, with special characters percent-encoded',
    );
  }
  return {
    urls: hosts.split(',').map((host) => `${before}${host}${path}${query}`),
    shown: `postgres://${hosts}${path}`,
  };
}
