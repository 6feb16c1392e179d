import type { Credentials, Refusal } from '../authenticator.ts';
import { PasswordAuthenticator } from '../password-authenticator.ts';
import type { Kind, Right } from '../rights.ts';
import type { NamedClient, User } from '../user.ts';
import type { Backend, BackendContext, Identity, LoginFacts } from './backend.ts';
import { ExternalUser } from './external-user.ts';

/** The stored users, as a step of a chain. */
export class InternalBackend implements Backend {
  private readonly passwords: PasswordAuthenticator;

  constructor(private readonly context: BackendContext) {
    this.passwords = new PasswordAuthenticator(context.findUser);
  }

  async identify(credentials: Credentials): Promise<Identity | Refusal> {
    const login = (await this.passwords.authenticate(credentials)) ?? { refusal: 'there is no such user' };
    if ('refusal' in login) return login;
    const { name, tags } = login.user.account;
    return { name, tags, isCurrent: login.isCurrent };
  }

  userFor(facts: LoginFacts): User | undefined {
    const stored = this.context.findUser(facts.name);
    return !stored || stored.hasAllTags(facts.tags) ? stored : new TaggedUser(facts, stored);
  }
}

/** A stored user, to whom the back end that proved the name has given further tags. */
class TaggedUser extends ExternalUser {
  constructor(
    facts: LoginFacts,
    private readonly user: User,
  ) {
    super(facts, user);
    this.account = { ...this.account, tags: [...new Set([...facts.tags, ...user.account.tags])] };
  }

  override get hasTopicPermissions(): boolean {
    return this.user.hasTopicPermissions;
  }

  override hasPermissionsOf(user: User): boolean {
    return user === this.user;
  }

  override hasTag(...anyOf: string[]): boolean {
    return anyOf.some((tag) => this.facts.tags.includes(tag)) || this.user.hasTag(...anyOf);
  }

  override mayEnter(vhost: string): boolean {
    return this.user.mayEnter(vhost);
  }

  override allows(vhost: string, right: Right, kind: Kind, name: string): boolean {
    return this.user.allows(vhost, right, kind, name);
  }

  override allowsTopic(
    vhost: string,
    right: 'write' | 'read',
    exchange: string,
    routingKey: string,
    client?: NamedClient,
  ): boolean {
    return this.user.allowsTopic(vhost, right, exchange, routingKey, client);
  }
}
