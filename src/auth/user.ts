import { literally, Pattern } from '../runtime/pattern/pattern.ts';
import { NO_PASSWORD, type Password } from './passwords.ts';
import type { Right } from './rights.ts';

export interface Account {
  readonly name: string;
  readonly password: Password;
  readonly tags: readonly string[];
  /** A negative limit means no limit. */
  readonly limits: Readonly<Partial<Record<'max-connections' | 'max-channels', number>>>;
}

export type Permission = { readonly user: string; readonly vhost: string } & Readonly<Record<Right, string>>;
export type TopicPermission = Omit<Permission, 'configure'> & { readonly exchange: string };

export const FULL_RIGHTS: Record<Right, string> = { configure: '.*', write: '.*', read: '.*' };

/** A permission with its patterns compiled. The constructor throws if a pattern is invalid. */
export class Grant<Given extends Permission | TopicPermission = Permission> {
  private readonly configure: Pattern | undefined;
  private readonly write: Pattern | undefined;
  private readonly read: Pattern | undefined;

  constructor(readonly given: Given) {
    const expand = (source: string): string =>
      source.replace(/\{(username|vhost)\}/g, (_, name) => literally(name === 'vhost' ? given.vhost : given.user));
    const compile = (source: string): Pattern | undefined =>
      source === '' ? undefined : new Pattern('exchange' in given ? expand(source) : source);
    this.configure = 'configure' in given ? compile(given.configure) : undefined;
    this.write = compile(given.write);
    this.read = compile(given.read);
  }

  allows(right: Right, name: string): boolean {
    const pattern = right === 'write' ? this.write : right === 'read' ? this.read : this.configure;
    return pattern?.matches(name) ?? false;
  }
}

/** Sessions keep a reference to their user, so a change takes effect with their next command. */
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

  hasTag(...anyOf: string[]): boolean {
    return this.isOperator || anyOf.some((tag) => this.account.tags.includes(tag));
  }

  mayEnter(vhost: string): boolean {
    return this.isOperator || this.grants.has(vhost);
  }
}

export const OPERATOR = new User({ name: 'leveret', password: NO_PASSWORD, tags: ['administrator'], limits: {} }, true);
