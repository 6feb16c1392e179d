import type { Authenticator, Credentials, Login, Refusal } from './authenticator.ts';
import { isPassword, NO_PASSWORD } from './passwords.ts';
import type { User } from './user.ts';

/** The built-in login back end: it checks a password against the user's hash. */
export class PasswordAuthenticator implements Authenticator {
  constructor(private readonly findUser: (name: string) => User | undefined) {}

  async authenticate({ username, password }: Credentials): Promise<Login | Refusal | undefined> {
    const user = this.findUser(username);
    const hash = user?.account.password ?? NO_PASSWORD;
    const matches = (stored = hash): boolean => password === undefined || isPassword(password, stored);
    // An unknown name costs a hash too, so that the time taken does not tell who exists.
    const isProved = matches();
    if (!user) return undefined;
    if (!isProved) return { refusal: 'the password is wrong' };
    const isCurrent = (): boolean =>
      this.findUser(username) === user && (user.account.password === hash || matches(user.account.password));
    return { user, isCurrent };
  }
}
