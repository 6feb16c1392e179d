import { randomUUID } from 'node:crypto';
import { type Declarations, declareAll } from '../core/definitions/declarations.ts';
import type { VirtualHost } from '../core/vhost/vhost.ts';
import type { FieldTable } from '../message/field.ts';
import { Reader } from '../message/reader.ts';
import { readTable, writeTable } from '../message/table.ts';
import { Writer } from '../message/writer.ts';
import type { CatalogTable } from '../storage/catalog/catalog.ts';
import { LEASE_MS } from '../storage/engines/postgres/lease.ts';
import type { Node } from './node.ts';

export interface PendingImport {
  readonly id: string;
  readonly vhost: string;
  readonly vhostId: number | undefined;
  /** `Declarations` as JSON, with each table of arguments in its wire form. */
  readonly json: string;
}

/**
 * Makes an import atomic in a cluster, where the importing node stores policies and each vhost's owner stores its
 * queues. The declarations are first written to the catalog, with the rest of the import. The owner, or its successor,
 * declares them before it applies the new policies. They leave the catalog once the vhost has stored them.
 */
export class PendingImports {
  private readonly byId = new Map<string, PendingImport & { readonly seenAtMs: number }>();
  private readonly register: CatalogTable<PendingImport>;

  constructor(private readonly node: Node) {
    this.register = node.broker.store.catalog.register('pending-import', {
      put: (pending) => {
        this.remember(pending);
        this.declareIfOwned(pending);
      },
      delete: ({ id }) => this.byId.delete(id),
    });
  }

  /** The imports that their node should have removed by now, and whose vhost is open here or is deleted. */
  get overdue(): PendingImport[] {
    const limitMs = this.node.clock.nowMs() - LEASE_MS;
    const old = [...this.byId.values()].filter(({ seenAtMs }) => seenAtMs < limitMs);
    return old.filter((pending) => this.vhostOf(pending)?.isOpen ?? true);
  }

  /** Only the holder of the catalog's lease may add or remove. Call `declareIfOwned` once the catalog is stored. */
  add(vhost: string, declarations: Declarations): PendingImport {
    const vhostId = this.node.broker.store.vhostIds.get(vhost);
    const pending = { id: randomUUID(), vhost, vhostId, json: JSON.stringify(declarations, encodeArguments) };
    this.remember(pending);
    this.register.put([pending.id], pending);
    return pending;
  }

  remove({ id }: PendingImport): void {
    this.byId.delete(id);
    this.register.delete([id]);
  }

  declareIfOwned(pending: PendingImport): void {
    const vhost = this.vhostOf(pending);
    if (vhost?.isOpen) this.declare(vhost, pending);
  }

  /** Makes the pending declarations of a vhost that is about to start. */
  declareIn(vhost: VirtualHost): void {
    for (const pending of this.byId.values())
      if (this.vhostOf(pending)?.name === vhost.name) this.declare(vhost, pending);
  }

  /** Resolves with whether this node has made the declarations and stored them, or their vhost is deleted. */
  async flush(id: string): Promise<boolean> {
    const pending = this.byId.get(id);
    const vhost = pending && this.vhostOf(pending);
    if (!vhost?.isOpen) return pending !== undefined && vhost === undefined;
    return vhost.journal.flush().then(
      () => true,
      () => false,
    );
  }

  private remember(pending: PendingImport): void {
    this.byId.set(pending.id, { ...pending, seenAtMs: this.node.clock.nowMs() });
  }

  private declare(vhost: VirtualHost, { json }: PendingImport): void {
    for (const note of declareAll(vhost, JSON.parse(json, decodeArguments))) {
      this.node.broker.logger.warn({ note }, 'Definitions loaded, with a note');
    }
  }

  private vhostOf({ vhost, vhostId }: PendingImport): VirtualHost | undefined {
    const { store, vhosts } = this.node.broker;
    return store.vhostIds.get(vhost) === vhostId ? vhosts.find(vhost) : undefined;
  }
}

function encodeArguments(key: string, value: unknown): unknown {
  if (key !== 'arguments') return value;
  const writer = new Writer();
  writeTable(writer, value as FieldTable);
  return writer.take().toString('base64');
}

function decodeArguments(key: string, value: unknown): unknown {
  return key === 'arguments' ? readTable(new Reader(Buffer.from(String(value), 'base64'))) : value;
}
