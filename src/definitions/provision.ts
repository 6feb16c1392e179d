import type { Broker } from '../broker/broker.ts';
import { CLUSTER_NAME } from '../broker/parameters.ts';
import { hashPassword } from '../broker/passwords.ts';
import { FULL_RIGHTS } from '../broker/user.ts';
import { GUEST } from '../broker/users.ts';
import type { Right } from '../vhost/caller.ts';
import type { Document } from './document.ts';
import type { Placement } from './import.ts';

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
  /** In place of `importDefinitions`. */
  readonly importer?: (documents: Document[], placement: Placement) => Promise<string[]>;
}

/** Gives a broker that is starting what it is to have. */
export async function provision(broker: Broker, provisions: Provisions): Promise<void> {
  const { users, vhosts, parameters, settings, logger } = broker;
  const { defaultUser = DEFAULT_USER, keepsDefaultUser, clusterName, documents = [] } = provisions;
  const { username, rights } = defaultUser;
  const { isFirstStart } = parameters;
  const definedUsers = documents.flatMap((document) => document.users.map(({ name }) => name));
  const usesDefaultUser = keepsDefaultUser || definedUsers.length === 0;
  const oldVhosts = new Set(isFirstStart ? [] : vhosts.all.map(({ name }) => name));

  if (isFirstStart) {
    // A first start that failed may have left a default user, whom this one might not want.
    for (const user of users.all) users.delete(user);
  }
  if (isFirstStart && usesDefaultUser) {
    const password = hashPassword(defaultUser.password, settings.passwordHashing);
    users.put({ name: username, password, tags: defaultUser.tags, limits: {} });
    vhosts.add(settings.defaultVhost);
    if (documents.length > 0 && definedUsers.length === 0) {
      logger.info({ user: username }, 'The definitions hold no user, so the default one is created');
    }
  } else if (username !== GUEST.username && !users.find(username) && !definedUsers.includes(username)) {
    logger.warn({ user: username }, 'The default user is not created: only a new store with no other users gets it');
  }
  for (const name of provisions.vhosts ?? []) vhosts.add(name);
  if (documents.length > 0) await load(broker, documents, provisions);

  // The default user gets the vhosts that came with this start, unless the definitions say what that user may do.
  const user = usesDefaultUser ? users.find(username) : undefined;
  const newVhosts = vhosts.all.map(({ name }) => name).filter((name) => !oldVhosts.has(name));
  for (const vhost of newVhosts) {
    const isOwed = !definedUsers.includes(username) || provisions.vhosts?.includes(vhost);
    if (user && isOwed && !user.mayEnter(vhost)) users.permit({ user: username, vhost, ...rights });
  }
  if (clusterName !== undefined) parameters.put({ name: CLUSTER_NAME, value: clusterName });
  if (isFirstStart) parameters.noteFirstStart();
  await broker.store.journal.flush();
}

async function load(broker: Broker, documents: Document[], { importer }: Provisions): Promise<void> {
  const run = importer ?? (await import('./import.ts')).importDefinitions.bind(undefined, broker);
  const notes = await run(documents, { defaultVhost: broker.settings.defaultVhost });
  for (const note of notes) broker.logger.warn({ note }, 'Definitions loaded, with a note');
}
