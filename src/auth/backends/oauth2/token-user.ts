import { errorText } from '../../../runtime/startup-error.ts';
import type { Kind, Right } from '../../rights.ts';
import type { BackendContext, LoginFacts } from '../backend.ts';
import { ExternalUser } from '../external-user.ts';
import { matches, type Scope, scopesIn } from './scopes.ts';
import type { Token } from './token.ts';

const NO_SCOPES: readonly Scope[] = [];

/** A user whose permissions are a token's scopes. Once the token has expired, nothing is allowed. */
export class TokenUser extends ExternalUser {
  private readonly scopesByVhost = new Map<string, readonly Scope[]>();

  /** `verify` rejects unless a token is good. */
  constructor(
    facts: LoginFacts,
    private token: Token,
    private readonly verify: (secret: string) => Promise<Token>,
    private readonly context: BackendContext,
  ) {
    super(facts, context.findUser(facts.name));
  }

  override get hasToken(): boolean {
    return true;
  }

  override get expiresAtMs(): number {
    return this.token.expiresAtMs;
  }

  override get hasTopicPermissions(): boolean {
    return true;
  }

  override mayEnter(vhost: string): boolean {
    return this.scopesIn(vhost).length > 0;
  }

  override allows(vhost: string, right: Right, _kind: Kind, name: string): boolean {
    for (const scope of this.scopesIn(vhost)) if (scope.right === right && matches(scope.name, name)) return true;
    return false;
  }

  override allowsTopic(vhost: string, right: 'write' | 'read', exchange: string, key: string): boolean {
    for (const scope of this.scopesIn(vhost)) {
      const { name, routingKey } = scope;
      if (scope.right === right && routingKey && matches(name, exchange) && matches(routingKey, key)) return true;
    }
    return false;
  }

  override onExpired(): void {
    this.token = { ...this.token, scopes: [] };
    this.scopesByVhost.clear();
  }

  override async updateSecret(secret: string): Promise<string | undefined> {
    const token = await this.verify(secret).catch(errorText);
    if (typeof token === 'string') return token;
    if (token.name !== this.token.name) return 'the new token is for another user';
    const tags = this.facts.hasTokenTags ? token.tags : this.facts.tags;
    this.token = token;
    this.facts = { ...this.facts, tags, claims: token.claims };
    this.account = { ...this.account, tags };
    this.scopesByVhost.clear();
    return undefined;
  }

  private scopesIn(vhost: string): readonly Scope[] {
    const { token, scopesByVhost } = this;
    if (this.context.clocks.message.nowMs() >= token.expiresAtMs) return NO_SCOPES;
    let scopes = scopesByVhost.get(vhost);
    if (!scopes) {
      scopes = scopesIn(vhost, token.scopes, token.claims);
      scopesByVhost.set(vhost, scopes);
    }
    return scopes;
  }
}
