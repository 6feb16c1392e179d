import { InvalidInput } from '../runtime/invalid-input.ts';
import type { Catalog, CatalogTable } from '../storage/catalog/catalog.ts';
import type { Access } from './access.ts';
import { type Account, Grant, type Permission, type TopicPermission, User } from './user.ts';

/** The clients who are logged in, for whom a change to their user takes effect at once. */
export interface ConnectedClients {
  dismiss(isMeant: (access: Access) => boolean, reason: string): void;
  recheckPermissions(user: User): void;
}

export const GUEST = { username: 'guest', password: 'guest' } as const;

/** A broker's users and their permissions. A change is in force at once, and safe when the journal is next synced. */
export class Users {
  /** Hears of each user that is deleted, in the same batch. */
  onDeleted: ((user: User) => void) | undefined = undefined;
  /** Hears of each user that becomes an administrator, or ceases to be one. */
  onRankChanged: ((user: User) => void) | undefined = undefined;
  private readonly byName = new Map<string, User>();
  private readonly accounts: CatalogTable<Account>;
  private readonly permissions: CatalogTable<Permission>;
  private readonly topicPermissions: CatalogTable<TopicPermission>;

  constructor(
    catalog: Catalog,
    private readonly clients: ConnectedClients,
  ) {
    const ofUser = (name: string, change: (user: User) => void): void => {
      const user = this.find(name);
      if (user) change(user);
    };
    this.accounts = catalog.register('user', {
      put: (account) => this.put(account),
      delete: ({ name }) => ofUser(name, (user) => this.delete(user)),
    });
    this.permissions = catalog.register('permission', {
      put: (permission) => this.permit(permission),
      delete: ({ user, vhost }) => ofUser(user, (found) => this.revoke(found, vhost)),
    });
    this.topicPermissions = catalog.register('topic-permission', {
      put: (permission) => this.permitTopics(permission),
      delete: ({ user, vhost, exchange }) => ofUser(user, (found) => this.clearTopics(found, vhost, exchange)),
    });
  }

  get all(): User[] {
    return [...this.byName.values()];
  }

  find(name: string): User | undefined {
    return this.byName.get(name);
  }

  put(account: Account): void {
    const user = this.byName.get(account.name) ?? new User(account);
    const wasAdministrator = user.hasTag('administrator');
    user.account = account;
    this.byName.set(account.name, user);
    this.accounts.put([account.name], account);
    if (user.hasTag('administrator') !== wasAdministrator) this.onRankChanged?.(user);
  }

  delete(user: User): void {
    // The permissions go first, or a client's MQTT will would be published as it is closed.
    for (const vhost of user.grants.keys()) this.permissions.delete([user.name, vhost]);
    user.grants.clear();
    this.clients.dismiss((access) => access.user.stored === user, `user '${user.name}' is deleted`);
    for (const vhost of user.topicGrants.keys()) this.clearTopics(user, vhost);
    this.byName.delete(user.name);
    this.accounts.delete([user.name]);
    this.onDeleted?.(user);
  }

  permit(permission: Permission): void {
    const user = this.named(permission.user);
    user.grants.set(permission.vhost, new Grant(permission));
    this.permissions.put([permission.user, permission.vhost], permission);
    this.clients.recheckPermissions(user);
  }

  revoke(user: User, vhost: string): void {
    if (!user.grants.delete(vhost)) return;
    this.permissions.delete([user.name, vhost]);
    const reason = `access to vhost '${vhost}' is revoked for user '${user.name}'`;
    this.clients.dismiss((access) => access.user.hasPermissionsOf(user) && access.vhost === vhost, reason);
  }

  permitTopics(permission: TopicPermission): void {
    const { user, vhost, exchange } = permission;
    const { topicGrants } = this.named(user);
    topicGrants.set(vhost, (topicGrants.get(vhost) ?? new Map()).set(exchange, new Grant(permission)));
    this.topicPermissions.put([user, vhost, exchange], permission);
  }

  /** Clears the topic permission for one exchange, or for all if none is named. */
  clearTopics(user: User, vhost: string, exchange?: string): void {
    const grants = user.topicGrants.get(vhost);
    for (const name of exchange === undefined ? [...(grants?.keys() ?? [])] : [exchange]) {
      if (grants?.delete(name)) this.topicPermissions.delete([user.name, vhost, name]);
    }
    if (grants?.size === 0) user.topicGrants.delete(vhost);
  }

  /** Removes all of a user's permissions in a vhost. */
  exclude(user: User, vhost: string): void {
    this.revoke(user, vhost);
    this.clearTopics(user, vhost);
  }

  private named(name: string): User {
    const user = this.byName.get(name);
    if (!user) throw new InvalidInput(`there is no user '${name}'`);
    return user;
  }
}
