import type { RequestListener } from 'node:http';
import { isDeepStrictEqual } from 'node:util';
import type { ClusterHandoff, HandedOffClient, HandoffReceiver } from '../core/session/handoff.ts';
import type { VirtualHost } from '../core/vhost/vhost.ts';
import { authorityOf } from '../runtime/addresses.ts';
import { DeadlineTimer } from '../runtime/clock.ts';
import { inBackground } from '../runtime/error-boundary.ts';
import { errorText, StartupError } from '../runtime/startup-error.ts';
import { LEASE_MS, Lease } from '../storage/engines/postgres/lease.ts';
import {
  type ClusterState,
  type Member,
  NodeRegistry,
  readClusterState,
} from '../storage/engines/postgres/node-registry.ts';
import type { PostgresEngine } from '../storage/engines/postgres-engine.ts';
import { type Calls, callNode, serveCalls } from './calls.ts';
import { type ClusterOptions, type CommonSettings, type Node, pause } from './node.ts';
import { NodeTransport } from './node-transport.ts';
import { OwnedVhosts } from './owned-vhosts.ts';
import { Owners } from './owners.ts';
import { type PendingImport, PendingImports } from './pending-imports.ts';
import { placementFor } from './placement.ts';
import { Relay } from './relay.ts';
import { SharedCatalog } from './shared-catalog.ts';
import { UserCounts } from './user-counts.ts';

const TICK_MS = 1000;
/** While clients wait for a vhost's owner, the node ticks this often, however many they are. */
const FAST_TICK_MS = 100;
const CATALOG_TIMEOUT_MS = 15_000;

/**
 * One node's part in a cluster. Once a second it ticks: it renews its leases, reads the cluster's state, and claims its
 * share of the free vhosts.
 */
export class Cluster implements ClusterHandoff {
  readonly transport: NodeTransport;
  readonly owners: Owners;
  readonly pendingImports: PendingImports;
  private readonly catalog: SharedCatalog;
  private readonly ownedVhosts: OwnedVhosts;
  private readonly relay: Relay;
  private readonly userCounts: UserCounts;
  private readonly timer: DeadlineTimer;
  private readonly stopTimer: DeadlineTimer;
  private registry: NodeRegistry | undefined;
  private lastTick: Promise<void> = Promise.resolve();
  private nextTick: Promise<void> | undefined;
  /**
   * A node is `joining` until it has held the catalog's lease once, because a copy into the store may still be running.
   */
  private state: 'joining' | 'member' | 'leaving' | 'gone' = 'joining';
  private noClaimsUntilMs = -Infinity;
  private commonSettings: CommonSettings = {};
  private movesBusyVhosts = false;
  private isFinishingImports = false;

  constructor(
    readonly node: Node,
    private readonly options: ClusterOptions,
    { engine, secret, protocols }: { engine: PostgresEngine; secret: Buffer; protocols: HandoffReceiver[] },
  ) {
    this.timer = new DeadlineTimer(node.clock, () => void this.tick());
    this.stopTimer = new DeadlineTimer(node.clock, () => this.giveUpIfCutOff());
    this.transport = new NodeTransport(secret, node.broker.logger);
    this.owners = new Owners(node, () => this.tickSoon());
    this.catalog = new SharedCatalog(node, engine);
    this.pendingImports = new PendingImports(node);
    // A node that does not answer counts as 0, since it is about to lose its vhosts and their clients.
    this.userCounts = new UserCounts(node, (admission) =>
      Promise.all(
        this.others.map(
          async ({ address }) => (await callNode(this.transport, address, 'countBefore', admission)) ?? 0,
        ),
      ),
    );
    node.broker.clients.limits.otherNodes = this.userCounts;
    node.broker.clients.handoff = this;
    this.relay = new Relay(node.broker, protocols, this.transport, this.owners);
    this.ownedVhosts = new OwnedVhosts(node, {
      beforeStart: (vhost) => this.pendingImports.declareIn(vhost),
      onOpened: () => this.tickSoon(),
      onClaimFailed: (error) => {
        node.broker.logger.error({ cause: errorText(error) }, 'A vhost cannot be claimed; other nodes may take it');
        this.noClaimsUntilMs = node.clock.nowMs() + 2 * TICK_MS;
      },
      onRemoved: (id) => this.changeCatalog(async () => node.broker.store.forgetDeleted(id)),
    });
  }

  get relayedCount(): number {
    return this.relay.count;
  }

  get others(): Member[] {
    return this.owners.nodes.filter(({ name, isLive }) => isLive && name !== this.node.name);
  }

  handOff(client: HandedOffClient): void {
    inBackground(this.node.broker.logger, this.relay.take(client));
  }

  checkLeases(): void {
    this.ownedVhosts.checkLeases();
  }

  /** Listens for the other nodes, and registers this one. `onCall` serves the HTTP requests that they forward. */
  async join(onCall: RequestListener, commonSettings: CommonSettings): Promise<void> {
    this.commonSettings = commonSettings;
    const { host, port, listenHost } = this.options;
    const { control, clock, name, broker } = this.node;
    const listening = await this.transport.listen(listenHost, port, {
      onUpgrade: (request, socket) => this.relay.receive(request, socket),
      onRequest: serveCalls(this.calls, onCall),
    });
    const address = authorityOf(host, listening.port);
    const registry = new NodeRegistry(control, { name, address });
    // An earlier run of this node may have just died, so its registration is given time to expire.
    for (const endMs = clock.nowMs() + LEASE_MS + TICK_MS; !(await registry.beat(false)); await pause(clock, 200)) {
      if (clock.nowMs() < endMs) continue;
      const message = `A running node has the name ${name} or the address ${address}. Give this one its own RABBITMQ_NODENAME and --advertise.`;
      throw new StartupError('LEVERET_NODE_EXISTS', message);
    }
    this.registry = registry;
    broker.logger.info({ node: name, address, store: control.location.shown }, 'Joined the cluster');
    await this.tick();
    await Promise.all(this.others.map((other) => this.compareSettingsWith(other)));
  }

  /** Runs `work`, which may change users, permissions, policies and vhosts. Every live node knows of it afterwards. */
  async changeCatalog<Result>(work: () => Promise<Result>, timeoutMs = CATALOG_TIMEOUT_MS): Promise<Result> {
    try {
      return await this.catalog.change(() => {
        if (this.state === 'joining') this.state = 'member';
        return work();
      }, timeoutMs);
    } finally {
      await this.notifyNodes();
    }
  }

  /** Makes every live node read the database now. A node that misses this catches up with its next tick. */
  async notifyNodes(): Promise<void> {
    await this.tick();
    const told = this.others.map(({ address }) => callNode(this.transport, address, 'catchUp', null));
    await Promise.allSettled([this.catchUp(), ...told]);
  }

  /**
   * Resolves when the vhost's owner has stored the import, waiting through a takeover. False if the vhost stays down.
   */
  isStoredByOwner({ id, vhost }: PendingImport): Promise<boolean> {
    return this.owners
      .reach(vhost, async ({ address }) => (await callNode(this.transport, address, 'flushImport', id)) || undefined)
      .then((isStored) => isStored ?? this.pendingImports.flush(id))
      .catch(() => false);
  }

  /** Hands over the vhosts that exceed this node's share, even those that have clients. */
  rebalance(): Promise<void> {
    this.movesBusyVhosts = true;
    return this.tick();
  }

  /** Hands all its vhosts to the other nodes. Rejects if a vhost's last changes could not be stored. */
  async handOver(reason: string): Promise<void> {
    this.state = 'leaving';
    this.giveUpIfCutOff();
    this.owners.close();
    this.ownedVhosts.claimSoon([]);
    await Promise.all([this.tick(), this.ownedVhosts.settled()]);
    const handings = this.ownedVhosts.open.map((vhost) => this.ownedVhosts.handOver(vhost, reason));
    await Promise.allSettled(handings);
    await this.notifyNodes();
    await Promise.all(handings);
  }

  async close(): Promise<void> {
    const { control, data } = this.node;
    this.state = 'gone';
    this.relay.close();
    this.transport.close();
    await this.lastTick;
    this.timer.cancel();
    await Promise.allSettled([this.ownedVhosts.close(), this.registry?.leave()]);
    await Promise.all([control.close(), data.close()]).finally(() => this.stopTimer.cancel());
  }

  private readonly calls: Calls = {
    catchUp: () => this.catchUp().then(() => null),
    flushImport: (id) => this.catchUp().then(() => this.pendingImports.flush(id)),
    countBefore: async (admission) => this.userCounts.countBefore(admission),
    commonSettings: async () => this.commonSettings,
  };

  /** A difference does not stop the start, so that a setting can be changed one node at a time. */
  private async compareSettingsWith({ name, address }: Member): Promise<void> {
    const theirs = await callNode(this.transport, address, 'commonSettings', null);
    const ours: CommonSettings = JSON.parse(JSON.stringify(this.commonSettings));
    const settings = Object.keys(theirs ?? {}).filter((key) => !isDeepStrictEqual(theirs?.[key], ours[key]));
    if (settings.length === 0) return;
    const message = 'Another node has other settings, so the rules of a vhost will change when it moves';
    this.node.broker.logger.warn({ node: name, settings }, message);
  }

  /** Without a lease a node can store nothing more, so its stop need not wait for each further statement to time out. */
  private giveUpIfCutOff(): void {
    const { broker, control, data } = this.node;
    const holdsLease = [...this.ownedVhosts.leases, this.catalog.lease].some((lease) => lease?.isValid);
    if (holdsLease || !broker.outage) this.stopTimer.fireIn(FAST_TICK_MS);
    else for (const database of [control, data]) database.abandon();
  }

  private tickSoon(): void {
    if (this.state !== 'gone') this.timer.fireIn(FAST_TICK_MS);
  }

  private async catchUp(): Promise<void> {
    await this.tick();
    await this.ownedVhosts.settled();
  }

  /** Resolves after a tick that began after this call. */
  private tick(): Promise<void> {
    this.nextTick ??= this.lastTick.then(async () => {
      this.nextTick = undefined;
      if (this.state === 'gone' || !this.registry) return;
      this.timer.cancel();
      this.timer.fireIn(TICK_MS);
      await this.refresh(this.registry).then(
        () => this.noteOutage(undefined),
        (error) => this.noteOutage(errorText(error)),
      );
    });
    this.lastTick = this.nextTick;
    return this.nextTick;
  }

  private async refresh(registry: NodeRegistry): Promise<void> {
    const { control, clock, broker } = this.node;
    const { catalog, ownedVhosts } = this;
    // Free vhosts are left to the node that has the fewest, so a node that cannot open them must say so.
    const isWilling = this.state === 'member' && !broker.outage && clock.nowMs() >= this.noClaimsUntilMs;
    if (!(await registry.beat(isWilling))) throw new Error('another node has taken its name or its address');
    await Lease.renew(control, [...ownedVhosts.leases, ...(catalog.lease ? [catalog.lease] : [])]);
    const cluster = await readClusterState(control);
    this.owners.update(cluster);
    if (this.state !== 'member') return;
    await catalog.catchUp(cluster.catalogVersion);
    ownedVhosts.dropExpired();
    this.finishImports();
    if (this.state === 'member') this.applyPlacement(cluster);
  }

  /** Clears up after a node that failed in the middle of an import. */
  private finishImports(): void {
    const { pendingImports } = this;
    if (this.isFinishingImports || pendingImports.overdue.length === 0) return;
    this.isFinishingImports = true;
    this.changeCatalog(async () => {
      for (const pending of pendingImports.overdue)
        if (await pendingImports.flush(pending.id)) pendingImports.remove(pending);
    })
      // The next tick tries again.
      .catch(() => {})
      .finally(() => {
        this.isFinishingImports = false;
      });
  }

  private applyPlacement(cluster: ClusterState): void {
    const { name, broker } = this.node;
    const { vhostIds, deletedIds } = broker.store;
    const { toClaim, surplus } = placementFor(name, [...vhostIds.values()], cluster);
    this.ownedVhosts.claimSoon([...toClaim, ...placementFor(name, [...deletedIds], cluster).toClaim]);
    const open = surplus > 0 ? this.ownedVhosts.open : [];
    const idle = open.filter((vhost) => this.isSafeToMove(vhost));
    const movable = new Set([...idle, ...(this.movesBusyVhosts ? open : [])]);
    const moves = [...movable]
      .slice(0, surplus)
      .map((vhost) => this.ownedVhosts.handOver(vhost, `vhost '${vhost.name}' moves to another node`));
    if (moves.length > 0) void Promise.allSettled(moves).then(() => this.notifyNodes());
    else this.movesBusyVhosts = false;
  }

  /** Whether a vhost has no clients and holds only durable things. Moving it loses what a restart would. */
  private isSafeToMove(vhost: VirtualHost): boolean {
    return (
      vhost.clients.size === 0 &&
      [...vhost.exchanges.values()].every(({ definition }) => definition.durable) &&
      [...vhost.queues.values()].every((queue) => queue.definition.durable && queue.durable.count === queue.readyCount)
    );
  }

  private noteOutage(cause: string | undefined): void {
    const { broker } = this.node;
    if (cause && !broker.outage) broker.logger.error({ cause }, 'The database cannot be used; trying again');
    if (!cause && broker.outage) broker.logger.info({}, 'The database can be used again');
    broker.outage = cause && 'the database cannot be used';
  }
}
