import { createHash } from 'node:crypto';
import { hashPassword } from '../../auth/passwords.ts';
import type { Right } from '../../auth/rights.ts';
import { FULL_RIGHTS } from '../../auth/user.ts';
import { GUEST } from '../../auth/users.ts';
import type { Broker } from '../broker/broker.ts';
import { CLUSTER_NAME } from '../broker/parameters.ts';
import { ConfiguredVhostInitializer, type VhostDefaults } from '../broker/vhost-defaults.ts';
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
  /** Whether the default user is created even if the definitions bring users, which otherwise take its place. */
  readonly keepsDefaultUser?: boolean | undefined;
  /** Whether the broker runs in someone's program. It then has the default vhost whatever the definitions hold. */
  readonly isEmbedded?: boolean | undefined;
  readonly vhostDefaults?: VhostDefaults | undefined;
  readonly clusterName?: string | undefined;
  /** Vhosts to create if they do not exist. */
  readonly vhosts?: readonly string[] | undefined;
  readonly documents?: Document[] | undefined;
  /** Whether documents that an earlier start has loaded are left alone, so that changes made since then hold. */
  readonly skipsUnchangedDefinitions?: boolean | undefined;
  /** A cluster's replacement for `importDefinitions`. */
  readonly importer?: (documents: Document[], placement: Placement) => Promise<string[]>;
}

/** Gives a starting broker its default user, its vhosts and its definitions. */
export async function provision(broker: Broker, provisions: Provisions): Promise<void> {
  const { users, vhosts, parameters, settings, logger } = broker;
  const {
    defaultUser = DEFAULT_USER,
    keepsDefaultUser,
    isEmbedded,
    vhostDefaults,
    clusterName,
    documents = [],
  } = provisions;
  const { username, rights } = defaultUser;
  const { isFirstStart } = parameters;
  const definedUsers = usersIn(documents);
  const usesDefaultUser = keepsDefaultUser || definedUsers.length === 0;
  const oldVhosts = new Set(isFirstStart ? [] : vhosts.all.map(({ name }) => name));

  if (settings.userLimitedLikeGuest !== undefined) broker.logins.limits.limitLikeGuest(settings.userLimitedLikeGuest);
  if (isFirstStart) {
    // A first start that failed may have left a default user, which this start might not want.
    for (const user of users.all) users.delete(user);
  }
  if (isFirstStart && usesDefaultUser) {
    const password = hashPassword(defaultUser.password, settings.passwordHashing);
    users.put({ name: username, password, tags: defaultUser.tags, limits: {} });
    if (documents.length > 0 && definedUsers.length === 0) {
      logger.info({ user: username }, 'The definitions hold no user, so the default one is created');
    }
  } else if (username !== GUEST.username && !users.find(username) && !definedUsers.includes(username)) {
    logger.warn({ user: username }, 'The default user is not created: only a new store with no other users gets it');
  }
  if (vhostDefaults) {
    vhosts.initializer = new ConfiguredVhostInitializer(broker, vhostDefaults);
    // A failed first start may have left vhosts, whose default users were deleted just above.
    if (isFirstStart) for (const vhost of vhosts.all) vhosts.initializer.initialize(vhost);
  }
  if (isFirstStart && (usesDefaultUser || isEmbedded))
    vhosts.catalog.updateProfile(vhosts.add(settings.defaultVhost), { description: 'Default virtual host' });
  for (const name of provisions.vhosts ?? []) vhosts.add(name);
  if (documents.length > 0) await load(broker, documents, provisions);
  for (const vhost of vhosts.all) vhosts.traceIfConfigured(vhost);

  // The default user gets the vhosts that came with this start. If the definitions say what that user may do, it gets
  // only those of the option `vhosts`.
  const user = usesDefaultUser || (isEmbedded && definedUsers.includes(username)) ? users.find(username) : undefined;
  const newVhosts = vhosts.all.map(({ name }) => name).filter((name) => !oldVhosts.has(name));
  for (const vhost of newVhosts) {
    const isOwed = !definedUsers.includes(username) || provisions.vhosts?.includes(vhost);
    if (user && isOwed && !user.mayEnter(vhost)) users.permit({ user: username, vhost, ...rights });
  }
  if (clusterName !== undefined) parameters.put({ name: CLUSTER_NAME, value: clusterName });
  if (isFirstStart) parameters.noteFirstStart();
  await broker.store.journal.flush();
}

/**
 * The login in an embedded broker's `url`: the default user's, or a temporary one if that user is replaced or unusable.
 */
export async function embeddedLogin(
  { logins }: Broker,
  { documents = [], keepsDefaultUser, defaultUser: { username, password } = DEFAULT_USER }: Provisions,
): Promise<Record<'username' | 'password', string>> {
  const definedUsers = usersIn(documents);
  const isDisplaced = !keepsDefaultUser && definedUsers.length > 0 && !definedUsers.includes(username);
  const login = await logins.logIn({ username, password }, { isLoopback: true });
  const isUseless = 'refusal' in login || login.user.grants.size === 0;
  return isDisplaced || isUseless ? logins.addTemporary() : { username, password };
}

function usersIn(documents: Document[]): string[] {
  return documents.flatMap((document) => document.users.map(({ name }) => name));
}

async function load(broker: Broker, documents: Document[], provisions: Provisions): Promise<void> {
  const { parameters, settings, logger } = broker;
  const digest = digestOf(documents);
  const isUnchanged = !parameters.isFirstStart && digest === parameters.definitionsDigest;
  if (isUnchanged && provisions.skipsUnchangedDefinitions) {
    logger.info({}, 'The definitions are not loaded again, because they have not changed');
    return;
  }
  const run = provisions.importer ?? (await import('./import.ts')).importDefinitions.bind(undefined, broker);
  const notes = await run(documents, { defaultVhost: settings.defaultVhost });
  for (const note of notes) logger.warn({ note }, 'Definitions loaded, with a note');
  // The digest is stored last, so that a load which a crash cut short is repeated.
  if (!isUnchanged) parameters.noteDefinitions(digest);
}

/**
 * Hashes the parsed content, so a file that was only moved, indented or saved with other line ends counts as unchanged.
 */
function digestOf(documents: Document[]): string {
  const contents = documents.map(({ prefix: _, mistakes: __, ...content }) => content);
  const json = JSON.stringify(contents, (_, value) => (typeof value === 'bigint' ? `${value}n` : value));
  return createHash('sha256').update(json).digest('base64');
}
