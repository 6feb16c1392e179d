import { literally, Pattern } from '../runtime/pattern/pattern.ts';
import { NO_PASSWORD, type Password } from './passwords.ts';
import type { Kind, Right } from './rights.ts';

export interface Account {
  readonly name: string;
  readonly password: Password;
  readonly tags: readonly string[];
  /** A negative limit means no limit. */
  readonly limits: Readonly<Partial<Record<'max-connections' | 'max-channels', number>>>;
}

export type Permission = { readonly user: string; readonly vhost: string } & Readonly<Record<Right, string>>;
export type TopicPermission = Omit<Permission, 'configure'> & { readonly exchange: string };

/** An MQTT client, whose id a topic permission can name as `{client_id}`. One object stands for one connection. */
export interface NamedClient {
  readonly id: string;
}

export const FULL_RIGHTS: Record<Right, string> = { configure: '.*', write: '.*', read: '.*' };

/** A permission with its patterns compiled. The constructor throws if a pattern is invalid. */
export class Grant<Given extends Permission | TopicPermission = Permission> {
  private readonly configure: Pattern | undefined;
  private readonly write: Pattern | undefined;
  private readonly read: Pattern | undefined;

  /** Only if a pattern names `{client_id}`. */
  private readonly byClient: WeakMap<NamedClient, Grant<Given>> | undefined;

  constructor(
    readonly given: Given,
    client?: NamedClient,
  ) {
    const values: Record<string, string | undefined> = {
      username: given.user,
      vhost: given.vhost,
      client_id: client?.id,
    };
    const expand = (source: string): string =>
      source.replace(/\{(username|vhost|client_id)\}/g, (whole, name) => literally(values[name] ?? whole));
    const namesClient = [given.write, given.read].some((source) => source.includes('{client_id}'));
    this.byClient = namesClient && !client ? new WeakMap() : undefined;
    const compile = (source: string): Pattern | undefined =>
      source === '' ? undefined : new Pattern('exchange' in given ? expand(source) : source);
    this.configure = 'configure' in given ? compile(given.configure) : undefined;
    this.write = compile(given.write);
    this.read = compile(given.read);
  }

  forClient(client: NamedClient | undefined): Grant<Given> {
    if (!client || !this.byClient) return this;
    const grant = this.byClient.get(client) ?? new Grant(this.given, client);
    this.byClient.set(client, grant);
    return grant;
  }

  allows(right: Right, name: string): boolean {
    const pattern = right === 'write' ? this.write : right === 'read' ? this.read : this.configure;
    return pattern?.matches(name) ?? false;
  }
}

/**
 * Sessions keep a reference to their user, so a change takes effect with their next command. This is a stored user. The
 * classes in `backends/` extend it for users whose permissions come from elsewhere.
 */
export class User {
  /** By vhost. */
  readonly grants = new Map<string, Grant>();
  /** By vhost, then by exchange. */
  readonly topicGrants = new Map<string, Map<string, Grant<TopicPermission>>>();

  constructor(
    public account: Account,
    /**
     * An operator needs no permissions. It stands for the broker's own process, or for `leveret ctl` on its machine.
     */
    readonly isOperator = false,
  ) {}

  get name(): string {
    return this.account.name;
  }

  /** The stored user of this name, whose limits hold for every login under it. */
  get stored(): User | undefined {
    return this;
  }

  /** JSON by which another node finds this user, or makes it again. */
  get reference(): string | object {
    return this.name;
  }

  /** Whether the permissions come from a token, which `updateSecret` replaces. */
  get hasToken(): boolean {
    return false;
  }

  /** When the permissions end, on the message clock. */
  get expiresAtMs(): number {
    return Infinity;
  }

  /** Whether `allowsTopic` can refuse. */
  get hasTopicPermissions(): boolean {
    return this.topicGrants.size > 0;
  }

  /** Whether `allows` and `allowsTopic` can throw `Undecided`. */
  get asksAnotherServer(): boolean {
    return false;
  }

  /** Whether a change to that stored user's permissions changes this one's. */
  hasPermissionsOf(user: User): boolean {
    return user === this;
  }

  hasAllTags(tags: readonly string[]): boolean {
    return tags.every((tag) => this.hasTag(tag));
  }

  hasTag(...anyOf: string[]): boolean {
    return this.isOperator || anyOf.some((tag) => this.account.tags.includes(tag));
  }

  mayEnter(vhost: string): boolean {
    return this.isOperator || this.grants.has(vhost);
  }

  /** Returns a promise if another server must be asked before `mayEnter` can say yes to these. It never rejects. */
  askToEnter(_vhosts: readonly string[]): Promise<void> | undefined {
    return undefined;
  }

  /** This and `allowsTopic` throw `Undecided` if another server must be asked. */
  allows(vhost: string, right: Right, _kind: Kind, name: string, _client?: NamedClient): boolean {
    return this.grants.get(vhost)?.allows(right, name) || this.isOperator;
  }

  /** Like `allows`, but waits for a new answer if another server decides. Rejects if that server fails. */
  async askAgain(vhost: string, right: Right, kind: Kind, name: string, client?: NamedClient): Promise<boolean> {
    return this.allows(vhost, right, kind, name, client);
  }

  /** Without a topic permission for the exchange, every key is allowed. */
  allowsTopic(
    vhost: string,
    right: 'write' | 'read',
    exchange: string,
    routingKey: string,
    client?: NamedClient,
  ): boolean {
    return this.topicGrants.get(vhost)?.get(exchange)?.forClient(client).allows(right, routingKey) ?? true;
  }

  /** Called when a client is told of a refusal, so that its next try is not refused from memory. */
  onRefused(): void {}

  /** Makes the next checks ask the other server, if one decides. */
  forgetAnswers(): void {}

  /** Called when `expiresAtMs` has passed, so that a clock which is set back does not bring the permissions back. */
  onExpired(): void {}

  /** Takes a new token. Resolves with the cause if it is refused. */
  async updateSecret(_secret: string): Promise<string | undefined> {
    return 'this login has no token';
  }
}

export const OPERATOR = new User({ name: 'leveret', password: NO_PASSWORD, tags: ['administrator'], limits: {} }, true);
