import { randomBytes } from 'node:crypto';
import type { Origin } from '../runtime/origin.ts';
import { errorText } from '../runtime/startup-error.ts';
import type { AddressLimits } from './address-limits.ts';
import type { Authenticator, Credentials, Login, LoginRoute, Refusal } from './authenticator.ts';
import { PasswordAuthenticator } from './password-authenticator.ts';
import { hashPassword } from './passwords.ts';
import { User } from './user.ts';
import type { Users } from './users.ts';

/** The back ends of `auth_backends`, whose users need not be stored. */
export interface ConfiguredBackends extends Authenticator {
  restore(reference: object): User | undefined;
}

type Client = Origin & { readonly network?: { readonly peerHost: string } };

/** Logs clients in, for every protocol: it asks the back ends in order, and checks where the client comes from. */
export class Logins {
  private configured: ConfiguredBackends | undefined = undefined;

  constructor(
    private authenticators: Authenticator[],
    readonly limits: AddressLimits,
  ) {}

  /** Replaces the back ends, the built-in one too. Call it before any client can connect. */
  use(backends: ConfiguredBackends): void {
    this.configured = backends;
    this.authenticators = [backends];
  }

  /** Finds or makes the user with this `reference`. It trusts that, so it is only for what another node has sent. */
  find(reference: User['reference'], users: Users): User | undefined {
    return typeof reference === 'string' ? users.find(reference) : this.configured?.restore(reference);
  }

  async logIn(credentials: Credentials, origin: Client, scheme?: LoginRoute['scheme']): Promise<Login | Refusal> {
    if (scheme === 'bearer' && !this.configured) return { refusal: 'the token is wrong' };
    const login = await this.authenticate(credentials, { scheme, address: origin.network?.peerHost }).catch(
      (error) => ({
        refusal: `a login back end failed: ${errorText(error)}`,
      }),
    );
    if ('refusal' in login) return login;
    const refusal = this.limits.refusalOf(login.user.name, credentials.password, origin);
    return refusal === undefined ? login : { refusal };
  }

  /** Returns a random login with every right. It is neither stored nor listed, and ends with the broker. */
  addTemporary(): Record<'username' | 'password', string> {
    const [username, password] = [`leveret-${randomBytes(6).toString('hex')}`, randomBytes(24).toString('hex')];
    const account = { name: username, password: hashPassword(password, 'sha256'), tags: ['administrator'], limits: {} };
    const user = new User(account, true);
    this.authenticators.unshift(new PasswordAuthenticator((name) => (name === username ? user : undefined)));
    return { username, password };
  }

  private async authenticate(credentials: Credentials, route: LoginRoute): Promise<Login | Refusal> {
    for (const authenticator of this.authenticators) {
      const result = await authenticator.authenticate(credentials, route);
      if (result) return result;
    }
    return { refusal: 'there is no such user' };
  }
}
