import type { Users } from '../../auth/users.ts';
import { preconditionFailed } from '../../message/errors.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Root } from '../../storage/catalog/root.ts';
import type { Engine } from '../../storage/engine.ts';
import type { Store } from '../../storage/store.ts';
import type { Counted, VhostContext, VhostProfile } from '../vhost/context.ts';
import { VirtualHost } from '../vhost/vhost.ts';
import { LinkParameters } from './link-parameters.ts';
import { VhostCatalog } from './vhost-catalog.ts';

/** What the test controls add to each vhost. It is too slow to be on by default. */
export interface DevTools {
  contextOf(vhost: string): Pick<VhostContext, 'clock' | 'advisor' | 'observer'>;
  /** Called for a new vhost, and again for each that takes its place. */
  onCreated(vhost: VirtualHost): void;
  onDeleted(vhost: string): void;
}

export interface VhostsParts {
  readonly devTools: DevTools | undefined;
  readonly store: Store;
  readonly context: VhostContext;
  readonly users: Users;
  readonly maxVhosts: number;
  readonly tracedVhosts: readonly string[];
  /** Whether other nodes use the store too. Until `open`, a vhost is then only a name with a profile and policies. */
  readonly isShared: boolean;
}

/** Gives new vhosts their defaults, and tells an import beforehand what they will get. */
export interface VhostInitializer {
  limitsFor(vhostName: string): VhostProfile['limits'] | undefined;
  usernamesFor(vhostName: string): string[];
  initialize(vhost: VirtualHost): void;
}

/** A broker's vhosts: it creates, opens and deletes them. A change is safe once the store's journal is next synced. */
export class Vhosts {
  /** Prepares each vhost that `add` creates, before anyone can use it. */
  initializer: VhostInitializer | undefined = undefined;
  private readonly byName = new Map<string, VirtualHost>();
  readonly catalog: VhostCatalog;
  readonly linkParameters: LinkParameters;

  constructor(private readonly parts: VhostsParts) {
    this.catalog = new VhostCatalog(parts.store.catalog, (name) => this.find(name));
    this.linkParameters = new LinkParameters(parts.store.catalog);
    parts.users.onDeleted = (user) => this.linkParameters.disown(user);
    parts.users.onRankChanged = (user) => this.linkParameters.onRankChanged(user);
  }

  get all(): VirtualHost[] {
    return [...this.byName.values()];
  }

  find(name: string): VirtualHost | undefined {
    return this.byName.get(name);
  }

  countOf(kind: Counted): number {
    let count = 0;
    for (const vhost of this.byName.values()) count += vhost[kind].size;
    return count;
  }

  /** Adopts the stored list and catalog, at the start and after another node's change. It opens no vhost. */
  async follow(root: Root): Promise<void> {
    const { store } = this.parts;
    const isGone = ({ name }: VirtualHost): boolean => root.vhostIds.get(name) !== store.vhostIds.get(name);
    const gone = this.all.filter(isGone);
    for (const vhost of gone) this.abort(vhost, `vhost '${vhost.name}' is deleted`);
    store.adopt(root);
    for (const { name } of gone) {
      if (root.vhostIds.has(name)) this.byName.set(name, this.successorOf(name));
      else this.byName.delete(name);
    }
    for (const name of root.vhostIds.keys()) if (!this.byName.has(name)) this.byName.set(name, this.successorOf(name));
    store.catalog.sync(root.catalog);
    await this.catalog.applyChanges();
  }

  /**
   * Creates the vhost if it does not exist. This is synchronous, so it shares a batch with the caller's next changes.
   */
  add(name: string): VirtualHost {
    const existing = this.byName.get(name);
    if (existing) return existing;
    this.checkRoomFor(1);
    const vhost = this.putInPlace(this.successorOf(name));
    if (!this.parts.isShared) vhost.create();
    this.parts.context.events?.emit('vhost.created', { name });
    this.initializer?.initialize(vhost);
    this.traceIfConfigured(vhost);
    return vhost;
  }

  traceIfConfigured(vhost: VirtualHost): void {
    if (this.parts.tracedVhosts.includes(vhost.name) && !vhost.profile.tracing)
      this.catalog.updateProfile(vhost, { tracing: true });
  }

  checkRoomFor(count: number): void {
    const { maxVhosts } = this.parts;
    if (count > 0 && this.byName.size + count > maxVhosts) {
      throw new InvalidInput(`cannot create a vhost: the vhost limit of ${maxVhosts} is reached`);
    }
  }

  /** Throws if the vhost is protected from deletion. */
  delete(vhost: VirtualHost): void {
    if (vhost.profile.protectedFromDeletion)
      throw preconditionFailed(`Refusing to delete virtual host '${vhost.name}' because it is protected from deletion`);
    this.erase(vhost);
  }

  /** Deletes a protected vhost too. It is for a reset, and for undoing a creation. */
  erase(vhost: VirtualHost): void {
    const { users, store, isShared } = this.parts;
    const { name } = vhost;
    this.byName.delete(name);
    this.abort(vhost, `vhost '${name}' is deleted`);
    for (const user of users.all) users.exclude(user, name);
    this.catalog.deleteAllOf(vhost);
    this.linkParameters.deleteAllOf(name);
    for (const change of ['down', 'deleted']) this.parts.context.events?.emit(`vhost.${change}`, { name });
    this.parts.devTools?.onDeleted(name);
    const id = store.deleteVhost(name);
    if (!isShared) inBackground(this.parts.context.logger, store.removeDeleted(id));
  }

  /**
   * Reads a vhost from the store. Its policies are in place before it starts, so that messages which expired during the
   * stop go where they should. `beforeStart` may declare more for the same reason.
   */
  async open(name: string, engine?: Engine, beforeStart?: (vhost: VirtualHost) => void): Promise<VirtualHost> {
    const before = this.byName.get(name);
    const vhost = this.successorOf(name, engine);
    try {
      await vhost.load();
      if (this.byName.get(name) !== before) throw new Error(`vhost '${name}' was deleted while it was opened`);
      beforeStart?.(vhost);
      vhost.start();
    } catch (error) {
      this.abort(vhost, `vhost '${name}' is down`);
      throw error;
    }
    await this.putInPlace(vhost).applyPolicies();
    this.linkParameters.onVhostOpened(name);
    return vhost;
  }

  /**
   * Stops serving a vhost at once, and leaves an unopened one in its place. Changes that are not stored are dropped.
   */
  abortAndReplace(vhost: VirtualHost, reason: string): void {
    this.abort(vhost, reason);
    if (this.byName.get(vhost.name) === vhost) this.putInPlace(this.successorOf(vhost.name));
  }

  private abort(vhost: VirtualHost, reason: string): void {
    vhost.lifecycle.abort(reason);
    vhost.unload();
  }

  private putInPlace(vhost: VirtualHost): VirtualHost {
    this.byName.set(vhost.name, vhost);
    return vhost;
  }

  /**
   * Makes an unopened vhost. It takes over the profile, policies and trace of the one that has this name now, if any.
   */
  private successorOf(name: string, engine?: Engine): VirtualHost {
    const { store, devTools } = this.parts;
    const context = { ...this.parts.context, ...devTools?.contextOf(name) };
    const vhost = new VirtualHost(name, store.openVhost(name, engine), context, this.byName.get(name));
    devTools?.onCreated(vhost);
    return vhost;
  }
}
