import { connectionForced } from '../message/errors.ts';
import { Sequence } from '../runtime/one-at-a-time.ts';
import { errorText } from '../runtime/startup-error.ts';
import { CATALOG_SCOPE, Lease } from '../storage/engines/postgres/lease.ts';
import { readClusterState } from '../storage/engines/postgres/node-registry.ts';
import type { PostgresEngine } from '../storage/engines/postgres-engine.ts';
import { type Node, pause } from './node.ts';

const RETRY_MS = 50;

/** Users, permissions, policies and the list of vhosts. Each node has a copy, and changes it only under one lease. */
export class SharedCatalog {
  /** The version of this node's copy. Undefined while the copy may hold changes that were never stored. */
  private version: string | null | undefined;
  private readonly reads = new Sequence();
  private readonly changes = new Sequence();

  /** The engine is the one under the broker's store. */
  constructor(
    private readonly node: Node,
    private readonly engine: PostgresEngine,
  ) {}

  get lease(): Lease | undefined {
    return this.engine.lease;
  }

  /** Reads the catalog if it has changed. While this node holds the lease, its own copy is the newest. */
  async catchUp(version: string | null): Promise<void> {
    if (version !== this.version && !this.lease) await this.reads.run(async () => this.lease ?? this.read(version));
  }

  /** Runs `work` on the newest catalog, while no one else can change it, and stores what it changes. */
  change<Result>(work: () => Promise<Result>, timeoutMs: number): Promise<Result> {
    return this.changes.run(() => this.underLease(work, timeoutMs));
  }

  private async underLease<Result>(work: () => Promise<Result>, timeoutMs: number): Promise<Result> {
    const { journal } = this.node.broker.store;
    await this.claim(timeoutMs);
    try {
      await this.reads
        .run(async () => this.node.broker.vhosts.follow(await this.node.broker.store.readRoot()))
        .catch(failed);
      this.version = undefined;
      try {
        return await work();
      } finally {
        await journal.flush().catch(failed);
      }
    } finally {
      journal.discardFailedBatches();
      const { lease } = this;
      this.engine.lease = undefined;
      await lease?.release();
    }
  }

  private async claim(timeoutMs: number): Promise<void> {
    const { data, clock, name } = this.node;
    for (const endMs = clock.nowMs() + timeoutMs; clock.nowMs() < endMs; await pause(clock, RETRY_MS)) {
      this.engine.lease = await Lease.claim(data, clock, CATALOG_SCOPE, name).catch(failed);
      if (this.lease) return;
    }
    failed('another change is taking long');
  }

  /** Reading the catalog takes several statements, so it starts again if the catalog changed meanwhile. */
  private async read(seen: string | null): Promise<void> {
    const { broker, data } = this.node;
    for (let version = seen; version !== this.version; ) {
      const root = await broker.store.readRoot();
      const { catalogVersion } = await readClusterState(data);
      if (catalogVersion === version) {
        await broker.vhosts.follow(root);
        this.version = version;
      }
      version = catalogVersion;
    }
  }
}

function failed(cause: unknown): never {
  throw connectionForced(`the change may not have been stored: ${errorText(cause)}`);
}
