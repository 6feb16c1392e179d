import type { RequestListener } from 'node:http';
import type { VirtualHost } from '../core/vhost/vhost.ts';
import type { AmqpServer } from '../protocols/amqp091/amqp-server.ts';
import type { Passage, Traveller } from '../protocols/amqp091/passage.ts';
import { authorityOf } from '../runtime/addresses.ts';
import { Alarm } from '../runtime/clock.ts';
import { inBackground } from '../runtime/error-boundary.ts';
import { errorText, StartupError } from '../runtime/startup-error.ts';
import { LEASE_MS, Lease } from '../storage/engines/postgres/lease.ts';
import { type Member, Roll, type Survey, survey } from '../storage/engines/postgres/roll.ts';
import type { PostgresEngine } from '../storage/engines/postgres-engine.ts';
import { type Calls, callNode, serveCalls } from './calls.ts';
import { Holdings } from './holdings.ts';
import { Hop } from './hop.ts';
import { type ClusterOptions, type Node, pause } from './node.ts';
import { Owners } from './owners.ts';
import { type PendingImport, PendingImports } from './pending-imports.ts';
import { placementFor } from './placement.ts';
import { Relay } from './relay.ts';
import { SharedCatalog } from './shared-catalog.ts';
import { UserCounts } from './user-counts.ts';

const BEAT_MS = 1000;
/** However many clients wait for an owner. */
const HURRIED_BEAT_MS = 100;
const CATALOG_PATIENCE_MS = 15_000;

/** One node's part in a cluster. It beats once a second: it renews its leases, looks at the others, and takes what falls to it. */
export class Cluster implements Passage {
  readonly hop: Hop;
  readonly owners: Owners;
  readonly pendingImports: PendingImports;
  private readonly catalog: SharedCatalog;
  private readonly holdings: Holdings;
  private readonly relay: Relay;
  private readonly userCounts: UserCounts;
  private readonly alarm: Alarm;
  private roll: Roll | undefined;
  private lastBeat: Promise<void> = Promise.resolve();
  private nextBeat: Promise<void> | undefined;
  /** Until it has had the catalog's lease once, the store may be in the middle of a copy. */
  private state: 'joining' | 'member' | 'leaving' | 'gone' = 'joining';
  private unfitUntilMs = -Infinity;
  private movesBusyVhosts = false;
  private isFinishingImports = false;

  constructor(
    readonly node: Node,
    private readonly options: ClusterOptions,
    { engine, secret, amqp }: { engine: PostgresEngine; secret: Buffer; amqp: AmqpServer },
  ) {
    this.alarm = new Alarm(node.clock, () => void this.beat());
    this.hop = new Hop(secret, node.broker.logger);
    this.owners = new Owners(node, () => this.hurry());
    this.catalog = new SharedCatalog(node, engine);
    this.pendingImports = new PendingImports(node);
    // A node that does not answer is about to lose its vhosts, and its clients with them.
    this.userCounts = new UserCounts(node, (applicant) =>
      Promise.all(
        this.others.map(async ({ address }) => (await callNode(this.hop, address, 'countBefore', applicant)) ?? 0),
      ),
    );
    node.broker.clients.otherNodes = this.userCounts;
    this.relay = new Relay(node.broker, amqp, this.hop, this.owners);
    this.holdings = new Holdings(node, {
      beforeStart: (vhost) => this.pendingImports.declareIn(vhost),
      onOpened: () => this.hurry(),
      onUnable: (error) => {
        node.broker.logger.error({ cause: errorText(error) }, 'A vhost cannot be claimed; other nodes may take it');
        this.unfitUntilMs = node.clock.nowMs() + 2 * BEAT_MS;
      },
      onCleared: (id) => this.changeCatalog(async () => node.broker.store.forgetDeleted(id)),
    });
  }

  get count(): number {
    return this.relay.count;
  }

  get others(): Member[] {
    return this.owners.nodes.filter(({ name, isLive }) => isLive && name !== this.node.name);
  }

  take(traveller: Traveller): void {
    inBackground(this.node.broker.logger, this.relay.take(traveller));
  }

  checkLeases(): void {
    this.holdings.checkLeases();
  }

  /** Listens for the other nodes, and enters their list. `onCall` serves their calls to the HTTP API. */
  async join(onCall: RequestListener): Promise<void> {
    const { host, port, listenHost } = this.options;
    const { control, clock, name, broker } = this.node;
    const listening = await this.hop.listen(listenHost, port, {
      onUpgrade: (request, socket) => this.relay.receive(request, socket),
      onRequest: serveCalls(this.calls, onCall),
    });
    const address = authorityOf(host, listening.port);
    const roll = new Roll(control, { name, address });
    // An earlier run of this node may have died only a moment ago.
    for (const endMs = clock.nowMs() + LEASE_MS + BEAT_MS; !(await roll.beat(false)); await pause(clock, 200)) {
      if (clock.nowMs() < endMs) continue;
      const message = `A running node has the name ${name} or the address ${address}. Give this one its own RABBITMQ_NODENAME and --advertise.`;
      throw new StartupError('LEVERET_NODE_EXISTS', message);
    }
    this.roll = roll;
    broker.logger.info({ node: name, address, store: control.location.shown }, 'Joined the cluster');
    await this.beat();
  }

  /** Runs `work`, which may change users, permissions, policies and vhosts. Every live node knows of it afterwards. */
  async changeCatalog<Result>(work: () => Promise<Result>, patienceMs = CATALOG_PATIENCE_MS): Promise<Result> {
    try {
      return await this.catalog.change(() => {
        if (this.state === 'joining') this.state = 'member';
        return work();
      }, patienceMs);
    } finally {
      await this.spreadNews();
    }
  }

  /** Has every live node look at the database now. One that misses this does so with its next beat. */
  async spreadNews(): Promise<void> {
    await this.beat();
    const told = this.others.map(({ address }) => callNode(this.hop, address, 'catchUp', null));
    await Promise.allSettled([this.catchUp(), ...told]);
  }

  /** Waits through a takeover. False if the vhost stays down. */
  isStoredByOwner({ id, vhost }: PendingImport): Promise<boolean> {
    return this.owners
      .reach(vhost, async ({ address }) => (await callNode(this.hop, address, 'flushImport', id)) || undefined)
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
    this.holdings.want([]);
    await Promise.all([this.beat(), this.holdings.settled()]);
    const handings = this.holdings.open.map((vhost) => this.holdings.handOver(vhost, reason));
    await Promise.allSettled(handings);
    await this.spreadNews();
    await Promise.all(handings);
  }

  async close(): Promise<void> {
    const { control, data } = this.node;
    this.state = 'gone';
    this.relay.close();
    this.hop.close();
    await this.lastBeat;
    this.alarm.cancel();
    await Promise.allSettled([this.holdings.close(), this.roll?.leave()]);
    await Promise.all([control.close(), data.close()]);
  }

  private readonly calls: Calls = {
    catchUp: () => this.catchUp().then(() => null),
    flushImport: (id) => this.catchUp().then(() => this.pendingImports.flush(id)),
    countBefore: async (applicant) => this.userCounts.countBefore(applicant),
  };

  private hurry(): void {
    if (this.state !== 'gone') this.alarm.ringIn(HURRIED_BEAT_MS);
  }

  private async catchUp(): Promise<void> {
    await this.beat();
    await this.holdings.settled();
  }

  /** Resolves after a beat that began after this call. */
  private beat(): Promise<void> {
    this.nextBeat ??= this.lastBeat.then(async () => {
      this.nextBeat = undefined;
      if (this.state === 'gone' || !this.roll) return;
      this.alarm.cancel();
      this.alarm.ringIn(BEAT_MS);
      await this.look(this.roll).then(
        () => this.noteOutage(undefined),
        (error) => this.noteOutage(errorText(error)),
      );
    });
    this.lastBeat = this.nextBeat;
    return this.nextBeat;
  }

  private async look(roll: Roll): Promise<void> {
    const { control, clock, broker } = this.node;
    const { catalog, holdings } = this;
    // The others leave free vhosts to the lightest node, so one that cannot open them must say so.
    const isWilling = this.state === 'member' && !broker.outage && clock.nowMs() >= this.unfitUntilMs;
    if (!(await roll.beat(isWilling))) throw new Error('another node has taken its name or its address');
    await Lease.renew(control, [...holdings.leases, ...(catalog.lease ? [catalog.lease] : [])]);
    const seen = await survey(control);
    this.owners.update(seen);
    if (this.state !== 'member') return;
    await catalog.catchUp(seen.catalogVersion);
    holdings.review();
    this.finishImports();
    if (this.state === 'member') this.place(seen);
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

  private place(seen: Survey): void {
    const { name, broker } = this.node;
    const { vhostIds, doomedIds } = broker.store;
    const { toClaim, surplus } = placementFor(name, [...vhostIds.values()], seen);
    this.holdings.want([...toClaim, ...placementFor(name, [...doomedIds], seen).toClaim]);
    const open = surplus > 0 ? this.holdings.open : [];
    const idle = open.filter((vhost) => this.losesNothing(vhost));
    const movable = new Set([...idle, ...(this.movesBusyVhosts ? open : [])]);
    const moves = [...movable]
      .slice(0, surplus)
      .map((vhost) => this.holdings.handOver(vhost, `vhost '${vhost.name}' moves to another node`));
    if (moves.length > 0) void Promise.allSettled(moves).then(() => this.spreadNews());
    else this.movesBusyVhosts = false;
  }

  /** Moving a vhost is like restarting it. */
  private losesNothing(vhost: VirtualHost): boolean {
    return (
      this.node.broker.clients.visitorsOf(vhost).length === 0 &&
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
