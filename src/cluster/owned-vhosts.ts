import type { VirtualHost } from '../core/vhost/vhost.ts';
import { DeadlineTimer } from '../runtime/clock.ts';
import { errorText } from '../runtime/startup-error.ts';
import { LEASE_MS, Lease } from '../storage/engines/postgres/lease.ts';
import { PostgresEngine } from '../storage/engines/postgres-engine.ts';
import { deletedVhostKey, VhostKeys, vhostNameKey } from '../storage/format/keys.ts';
import type { Node } from './node.ts';

const OPENED_AT_ONCE = 4;

interface OwnedVhost {
  readonly lease: Lease;
  /** Undefined while the vhost is being opened, and for a deleted vhost whose records are being removed. */
  vhost?: VirtualHost;
}

export interface OwnedVhostsHost {
  /** A vhost has been read, and has not started yet. */
  beforeStart(vhost: VirtualHost): void;
  /** A vhost has been opened here. */
  onOpened(): void;
  /** A lease could not be claimed. */
  onClaimFailed(error: unknown): void;
  /** A deleted vhost's records are gone. */
  onRemoved(id: number): Promise<void>;
}

/** The vhosts that this node owns, each for as long as its lease lasts. */
export class OwnedVhosts {
  private readonly byScope = new Map<number, OwnedVhost>();
  private wanted: number[] = [];
  private readonly taking = new Map<number, Promise<void>>();
  private readonly notBeforeMs = new Map<number, number>();
  /** No lease expires before this time. */
  private safeUntilMs = Infinity;
  private readonly timer: DeadlineTimer;

  constructor(
    private readonly node: Node,
    private readonly host: OwnedVhostsHost,
  ) {
    this.timer = new DeadlineTimer(node.clock, () => this.dropExpired());
  }

  get leases(): Lease[] {
    return [...this.byScope.values()].map(({ lease }) => lease);
  }

  get open(): VirtualHost[] {
    return [...this.byScope.values()].flatMap(({ vhost }) => (vhost?.isOpen ? vhost : []));
  }

  checkLeases(): void {
    if (this.node.clock.nowMs() >= this.safeUntilMs) this.dropExpired();
  }

  /** Gives up the vhosts whose leases have expired, and those that were deleted. */
  dropExpired(): void {
    const { vhosts, logger } = this.node.broker;
    this.safeUntilMs = Infinity;
    for (const { lease, vhost } of this.byScope.values()) {
      if (vhost && !lease.isValid) {
        logger.warn({ vhost: vhost.name }, 'The lease on a vhost is lost, and its clients are disconnected');
        vhosts.abortAndReplace(vhost, `vhost '${vhost.name}' is down: its node has lost the database`);
      }
      if (vhost && vhosts.find(vhost.name) !== vhost) void this.release(lease);
      else if (vhost) this.safeUntilMs = Math.min(this.safeUntilMs, lease.validUntilMs);
    }
    this.timer.fireBy(this.safeUntilMs);
  }

  /** Claims and opens these vhosts, a few at a time. The list replaces any that still wait their turn. */
  claimSoon(scopes: number[]): void {
    const nowMs = this.node.clock.nowMs();
    const isDue = (scope: number): boolean => nowMs >= (this.notBeforeMs.get(scope) ?? nowMs);
    this.wanted = scopes.filter((scope) => !this.byScope.has(scope) && !this.taking.has(scope) && isDue(scope));
    this.takeMore();
  }

  /** Resolves when no vhost is being opened. */
  async settled(): Promise<void> {
    while (this.taking.size > 0) await Promise.all(this.taking.values());
  }

  /** Stops a vhost, and releases its lease only once everything is stored. */
  async handOver(vhost: VirtualHost, reason: string): Promise<void> {
    const { vhosts, logger } = this.node.broker;
    const { lease } = [...this.byScope.values()].find((owned) => owned.vhost === vhost) as OwnedVhost;
    try {
      await vhost.lifecycle.stop(reason);
      logger.info({ vhost: vhost.name }, 'Vhost handed over');
    } finally {
      vhosts.abortAndReplace(vhost, reason);
      await this.release(lease);
    }
  }

  async close(): Promise<void> {
    this.timer.cancel();
    await Promise.all(this.leases.map((lease) => this.release(lease)));
  }

  private takeMore(): void {
    while (this.taking.size < OPENED_AT_ONCE && this.wanted.length > 0) {
      const scope = this.wanted.shift() as number;
      const taken = this.take(scope).finally(() => {
        this.taking.delete(scope);
        this.takeMore();
      });
      this.taking.set(scope, taken);
    }
  }

  private async take(scope: number): Promise<void> {
    const { data, clock, name: node, broker } = this.node;
    const name = [...broker.store.vhostIds].find(([, id]) => id === scope)?.[0];
    const lease = await Lease.claim(data, clock, scope, node).catch((error) => this.host.onClaimFailed(error));
    if (!lease) return;
    const owned: OwnedVhost = { lease };
    const engine = new PostgresEngine(data, lease);
    const onFailure = (error: unknown): void => {
      broker.logger.error({ vhost: name, cause: errorText(error) }, 'A vhost cannot be opened; trying again');
      this.notBeforeMs.set(scope, clock.nowMs() + (lease.isValid ? LEASE_MS : 0));
    };
    this.byScope.set(scope, owned);
    if (name === undefined) {
      void this.removeDeleted(scope, engine)
        .catch(() => {})
        .then(() => this.release(lease));
      return;
    }
    await this.serve(name, owned, engine).catch(onFailure);
    if (!owned.vhost) await this.release(lease);
  }

  private async serve(name: string, owned: OwnedVhost, engine: PostgresEngine): Promise<void> {
    const { store, vhosts, logger } = this.node.broker;
    const { scope } = owned.lease;
    // The name is checked in the database, because this node's copy of the catalog may be stale or uncommitted.
    const [record] = await store.readerOn(engine).get([vhostNameKey(name)]);
    if (record?.shortstr() !== name || record.long() !== scope || store.vhostIds.get(name) !== scope) return;
    owned.vhost = await vhosts.open(name, engine, this.host.beforeStart);
    logger.info({ vhost: name }, 'Vhost opened');
    this.dropExpired();
    this.host.onOpened();
  }

  private async removeDeleted(id: number, engine: PostgresEngine): Promise<void> {
    const [marker] = await engine.get([deletedVhostKey(id)]);
    if (!marker) return;
    for await (const page of this.node.broker.store.readerOn(engine).pages(new VhostKeys(id).all)) {
      await engine.write(page.map(([key]) => ({ type: 'del', key })));
    }
    await this.host.onRemoved(id);
  }

  private release(lease: Lease): Promise<void> {
    if (this.byScope.get(lease.scope)?.lease === lease) this.byScope.delete(lease.scope);
    return lease.release();
  }
}
