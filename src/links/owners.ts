// Whose rights a link has, and which URIs that user may name.
import type { Kind, Right } from '../auth/rights.ts';
import { OPERATOR, User } from '../auth/user.ts';
import type { Broker } from '../core/broker/broker.ts';
import type { LinkOwner } from '../core/broker/link-parameters.ts';
import { type AmqpUri, namesFiles } from '../protocols/amqp091/client/uri.ts';
import { InvalidInput } from '../runtime/invalid-input.ts';

export const isAdministrator = (user: User): boolean => user.hasTag('administrator');

/** Some of what a link may do is checked only when it connects, so it starts again when this changes. */
export function isOwnedByAdministrator({ users }: Broker, owner: LinkOwner): boolean {
  return owner.kind === 'operator' || users.find(owner.name)?.hasTag('administrator') === true;
}

/** Throws if the owner is gone. */
export function userOf({ logins, users }: Broker, owner: LinkOwner): User {
  if (owner.kind === 'operator') return OPERATOR;
  const user = owner.kind === 'deleted' ? undefined : logins.find(owner.reference, users);
  if (!user) throw new InvalidInput(`user '${owner.name}', who made this link, is deleted. Set the parameter again`);
  if (owner.kind === 'user') return user;
  // An import can grant any right, and its vhosts may be ones that the importer has no permissions in.
  if (isAdministrator(user)) return OPERATOR;
  throw new InvalidInput(`user '${owner.name}', who imported this link, is no longer an administrator`);
}

/** Throws unless a link of the owner's may use the URI. It is checked when the link is made, and at each connect. */
export async function checkMayUse(broker: Broker, owner: User, uri: AmqpUri): Promise<void> {
  // The link would log in with the key that it reads, and its errors would tell which files exist.
  if (namesFiles(uri) && !isAdministrator(owner))
    throw new InvalidInput('only an administrator may name a cacertfile, a certfile or a keyfile');
  if (!uri.address) await localUserFor(broker, owner, uri);
}

/** The user of a local end: the owner, unless the URI names another. */
export async function localUserFor(broker: Broker, owner: User, uri: AmqpUri): Promise<User> {
  const user = await namedUser(broker, owner, uri);
  const exists = broker.vhosts.find(uri.vhost) !== undefined;
  if (exists) await user.askToEnter([uri.vhost]);
  if (!exists || !user.mayEnter(uri.vhost))
    throw new InvalidInput(`user "${user.name}" may not connect to vhost "${uri.vhost}"`);
  return user;
}

async function namedUser({ logins, users }: Broker, owner: User, { username, password }: AmqpUri): Promise<User> {
  if (username === undefined || username === owner.name) return owner;
  if (password !== undefined) {
    const login = await logins.logIn({ username, password }, { isLoopback: isAdministrator(owner) });
    if ('refusal' in login) throw new InvalidInput(`the login of user "${username}" is refused`);
    return login.user;
  }
  const user = isAdministrator(owner) ? users.find(username) : undefined;
  if (!user) throw new InvalidInput(`user "${owner.name}" may not act as user "${username}"`);
  return user;
}

/** Lets an administrator's link carry messages that have another's `user_id`. That user could take the tag anyway. */
export function forForwarding(user: User): User {
  return user.stored === user && isAdministrator(user) && !user.hasTag('impersonator') ? new Impersonator(user) : user;
}

class Impersonator extends User {
  constructor(private readonly user: User) {
    super(user.account);
  }

  override get stored(): User {
    return this.user;
  }

  override get hasTopicPermissions(): boolean {
    return this.user.hasTopicPermissions;
  }

  override hasPermissionsOf(user: User): boolean {
    return user === this.user;
  }

  override hasTag(...anyOf: string[]): boolean {
    return this.user.hasTag(...anyOf) || (anyOf.includes('impersonator') && isAdministrator(this.user));
  }

  override mayEnter(vhost: string): boolean {
    return this.user.mayEnter(vhost);
  }

  override allows(vhost: string, right: Right, kind: Kind, name: string): boolean {
    return this.user.allows(vhost, right, kind, name);
  }

  override allowsTopic(vhost: string, right: 'write' | 'read', exchange: string, routingKey: string): boolean {
    return this.user.allowsTopic(vhost, right, exchange, routingKey);
  }
}
