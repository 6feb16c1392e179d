import type { Broker } from '../broker/broker.ts';
import { CLUSTER_NAME } from '../broker/parameters.ts';
import { hashPassword } from '../broker/passwords.ts';
import { FULL_RIGHTS } from '../broker/user.ts';
import { GUEST } from '../broker/users.ts';
import type { Right } from '../vhost/caller.ts';
import type { Document } from './document.ts';

/** What a new store is given, so that someone can log in. */
export interface DefaultUser {
  readonly username: string;
  readonly password: string;
  readonly tags: readonly string[];
  readonly rights: Readonly<Record<Right, string>>;
}

export const DEFAULT_USER: DefaultUser = { ...GUEST, tags: ['administrator'], rights: FULL_RIGHTS };

export interface Provisions {
  readonly defaultUser?: DefaultUser | undefined;
  /** Whether it is made even if the definitions bring users, which in RabbitMQ take its place. */
  readonly keepsDefaultUser?: boolean | undefined;
  readonly clusterName?: string | undefined;
  /** To be made, if they are not there. */
  readonly vhosts?: readonly string[] | undefined;
  readonly documents?: Document[] | undefined;
}

/** Gives a broker that is starting what it is to have. The default user gets every vhost that comes with it. */
export async function provision(broker: Broker, provisions: Provisions): Promise<void> {
  const { users, vhosts, parameters, settings, logger } = broker;
  const { defaultUser = DEFAULT_USER, keepsDefaultUser, clusterName, documents = [] } = provisions;
  const { username, tags, rights } = defaultUser;
  const { isFirstStart } = parameters;
  const usesDefaultUser = keepsDefaultUser || documents.every((document) => document.users.length === 0);
  const oldVhosts = new Set(isFirstStart ? [] : vhosts.all);

  if (isFirstStart && usesDefaultUser) {
    users.put({
      name: username,
      password: hashPassword(defaultUser.password, settings.passwordHashing),
      tags,
      limits: {},
    });
    await vhosts.add(settings.defaultVhost);
    if (documents.length > 0)
      logger.info({ user: username }, 'The definitions hold no user, so the default one is created');
  } else if (defaultUser.username !== GUEST.username && !users.find(username)) {
    logger.warn({ user: username }, 'The default user is not created: only a new store with no other users gets it');
  }
  for (const name of provisions.vhosts ?? []) await vhosts.add(name);
  if (documents.length > 0) {
    const { importDefinitions } = await import('./import.ts');
    const notes = await importDefinitions(broker, documents, { defaultVhost: settings.defaultVhost });
    for (const note of notes) logger.warn({ note }, 'Definitions loaded, with a note');
  }

  const user = usesDefaultUser ? users.find(username) : undefined;
  for (const vhost of vhosts.all) {
    if (user && !oldVhosts.has(vhost) && !user.mayEnter(vhost.name))
      users.permit({ user: username, vhost: vhost.name, ...rights });
  }
  if (clusterName !== undefined) parameters.put({ name: CLUSTER_NAME, value: clusterName });
  if (isFirstStart) parameters.noteFirstStart();
  await broker.store.journal.flush();
}
