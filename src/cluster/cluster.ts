import type { RequestListener } from 'node:http';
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
import { type ClusterOptions, type Node, pause } from './node.ts';
import { NodeTransport } from './node-transport.ts';
import { OwnedVhosts } from './owned-vhosts.ts';
import { Owners } from './owners.ts';
import { type PendingImport, PendingImports } from './pending-imports.ts';
import { placementFor } from './placement.ts';
import { Relay } from './relay.ts';
import { SharedCatalog } from './shared-catalog.ts';
import { UserCounts } from './user-counts.ts';

const TICK_MS = 1000;
/** However many clients wait for an owner. */
const FAST_TICK_MS = 100;
const CATALOG_TIMEOUT_MS = 15_000;

/** One node's part in a cluster. It beats once a second: it renews its leases, looks at the others, and takes what falls to it. */
export class Cluster implements ClusterHandoff {
  readonly transport: NodeTransport;
  readonly owners: Owners;
  readonly pendingImports: PendingImports;
  private readonly catalog: SharedCatalog;
  private readonly ownedVhosts: OwnedVhosts;
  private readonly relay: Relay;
  private readonly userCounts: UserCounts;
  private readonly timer: DeadlineTimer;
  private registry: NodeRegistry | undefined;
  private lastTick: Promise<void> = Promise.resolve();
  private nextTick: Promise<void> | undefined;
  /** Until it has had the catalog's lease once, the store may be in the middle of a copy. */
  private state: 'joining' | 'member' | 'leaving' | 'gone' = 'joining';
  private unfitUntilMs = -Infinity;
  private movesBusyVhosts = false;
  private isFinishingImports = false;

  constructor(
    readonly node: Node,
    private readonly options: ClusterOptions,
    { engine, secret, protocols }: { engine: PostgresEngine; secret: Buffer; protocols: HandoffReceiver[] },
  ) {
    this.timer = new DeadlineTimer(node.clock, () => void this.beat());
    this.transport = new NodeTransport(secret, node.broker.logger);
    this.owners = new Owners(node, () => this.tickSoon());
    this.catalog = new SharedCatalog(node, engine);
    this.pendingImports = new PendingImports(node);
    // A node that does not answer is about to lose its vhosts, and its clients with them.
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
      onUnable: (error) => {
        node.broker.logger.error({ cause: errorText(error) }, 'A vhost cannot be claimed; other nodes may take it');
        this.unfitUntilMs = node.clock.nowMs() + 2 * TICK_MS;
      },
      onCleared: (id) => this.changeCatalog(async () => node.broker.store.forgetDeleted(id)),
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

  /** Listens for the other nodes, and enters their list. `onCall` serves their calls to the HTTP API. */
  async join(onCall: RequestListener): Promise<void> {
    const { host, port, listenHost } = this.options;
    const { control, clock, name, broker } = this.node;
    const listening = await this.transport.listen(listenHost, port, {
      onUpgrade: (request, socket) => this.relay.receive(request, socket),
      onRequest: serveCalls(this.calls, onCall),
    });
    const address = authorityOf(host, listening.port);
    const registry = new NodeRegistry(control, { name, address });
    // An earlier run of this node may have died only a moment ago.
    for (const endMs = clock.nowMs() + LEASE_MS + TICK_MS; !(await registry.beat(false)); await pause(clock, 200)) {
      if (clock.nowMs() < endMs) continue;
      const message = `A running node has the name ${name} or the address ${address}. Give this one its own RABBITMQ_NODENAME and --advertise.`;
      throw new StartupError('LEVERET_NODE_EXISTS', message);
    }
    this.registry = registry;
    broker.logger.info({ node: name, address, store: control.location.shown }, 'Joined the cluster');
    await this.beat();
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

  /** Has every live node look at the database now. One that misses this does so with its next beat. */
  async notifyNodes(): Promise<void> {
    await this.beat();
    const told = this.others.map(({ address }) => callNode(this.transport, address, 'catchUp', null));
    await Promise.allSettled([this.catchUp(), ...told]);
  }

  /** Waits through a takeover. False if the vhost stays down. */
  isStoredByOwner({ id, vhost }: PendingImport): Promise<boolean> {
    return this.owners
      .reach(vhost, async ({ address }) => (await callNode(this.transport, address, 'flushImport', id)) || undefined)
      .then((isStored) => isStored ?? this.pendingImports.flush(id))
      .catch(() => false);
  }

  /** Gives away this node's surplus, even if it has clients. */
  rebalance(): Promise<void> {
    this.movesBusyVhosts = true;
    return this.beat();
  }

  /** Hands its vhosts to the others. Rejects if the last changes of one could not be stored. */
  async handOver(reason: string): Promise<void> {
    this.state = 'leaving';
    this.owners.close();
    this.ownedVhosts.want([]);
    await Promise.all([this.beat(), this.ownedVhosts.settled()]);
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
    await Promise.all([control.close(), data.close()]);
  }

  private readonly calls: Calls = {
    catchUp: () => this.catchUp().then(() => null),
    flushImport: (id) => this.catchUp().then(() => this.pendingImports.flush(id)),
    countBefore: async (admission) => this.userCounts.countBefore(admission),
  };

  private tickSoon(): void {
    if (this.state !== 'gone') this.timer.fireIn(FAST_TICK_MS);
  }

  private async catchUp(): Promise<void> {
    await this.beat();
    await this.ownedVhosts.settled();
  }

  /** Resolves after a beat that began after this call. */
  private beat(): Promise<void> {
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
    // The others leave free vhosts to the lightest node, so one that cannot open them must say so.
    const isWilling = this.state === 'member' && !broker.outage && clock.nowMs() >= this.unfitUntilMs;
    if (!(await registry.beat(isWilling))) throw new Error('another node has taken its name or its address');
    await Lease.renew(control, [...ownedVhosts.leases, ...(catalog.lease ? [catalog.lease] : [])]);
    const cluster = await readClusterState(control);
    this.owners.update(cluster);
    if (this.state !== 'member') return;
    await catalog.catchUp(cluster.catalogVersion);
    ownedVhosts.review();
    this.finishImports();
    if (this.state === 'member') this.place(cluster);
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
      // The next beat tries again.
      .catch(() => {})
      .finally(() => {
        this.isFinishingImports = false;
      });
  }

  private place(cluster: ClusterState): void {
    const { name, broker } = this.node;
    const { vhostIds, deletedIds } = broker.store;
    const { toClaim, surplus } = placementFor(name, [...vhostIds.values()], cluster);
    this.ownedVhosts.want([...toClaim, ...placementFor(name, [...deletedIds], cluster).toClaim]);
    const open = surplus > 0 ? this.ownedVhosts.open : [];
    const idle = open.filter((vhost) => this.losesNothing(vhost));
    const movable = new Set([...idle, ...(this.movesBusyVhosts ? open : [])]);
    const moves = [...movable]
      .slice(0, surplus)
      .map((vhost) => this.ownedVhosts.handOver(vhost, `vhost '${vhost.name}' moves to another node`));
    if (moves.length > 0) void Promise.allSettled(moves).then(() => this.notifyNodes());
    else this.movesBusyVhosts = false;
  }

  /** Moving a vhost is like restarting it. */
  private losesNothing(vhost: VirtualHost): boolean {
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
