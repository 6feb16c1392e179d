import { createHash, timingSafeEqual } from 'node:crypto';

export interface Credentials {
  readonly username: string;
  readonly password: string;
}

/** The only user there is. A login with no credentials is taken for this one. */
export const GUEST: Credentials = { username: 'guest', password: 'guest' };

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Returns why a login is refused, for the log alone; nothing if it is accepted. */
export function refusalOf({ username, password }: Credentials, fromLoopback: boolean): string | undefined {
  if (username !== GUEST.username) return 'there is no such user';
  if (!timingSafeEqual(digest(password), digest(GUEST.password))) return 'the password is wrong';
  return fromLoopback ? undefined : 'this user may connect only from loopback';
}
