import type { Broker } from '../core/broker/broker.ts';
import { reportBug } from '../runtime/error-boundary.ts';
import { Sequence } from '../runtime/one-at-a-time.ts';
import { nextTurn } from '../runtime/real-time.ts';
import { inBatches } from './catalog-changes.ts';
import type { LinkMemory } from './forwarder.ts';
import type { LinkOptions, LinkStatus } from './kind.ts';
import { VhostLinks, type VhostLinksHost } from './vhost-links.ts';

/** Keeps the links of this node's open vhosts in line with their parameters and policies. */
export class Supervisor implements VhostLinksHost {
  readonly memory: LinkMemory = { heldBytes: 0 };
  readonly dialsRemotes: boolean;
  readonly changeCatalog: LinkOptions['changeCatalog'];
  private readonly byVhost = new Map<string, VhostLinks>();
  private readonly outdated = new Set<string>();
  private readonly updates = new Sequence();
  private readonly retiring = new Set<Promise<void>>();
  private readonly isInMemory: boolean;
  private isClosed = false;

  constructor(
    readonly broker: Broker,
    { dialsRemotes, isInMemory, changeCatalog }: LinkOptions,
  ) {
    this.dialsRemotes = dialsRemotes;
    this.isInMemory = isInMemory;
    this.changeCatalog = inBatches(changeCatalog);
  }

  get isEndingForGood(): boolean {
    return this.isClosed && this.isInMemory;
  }

  get statuses(): LinkStatus[] {
    return [...this.byVhost.values()].flatMap(({ all }) => all.map(({ status }) => status));
  }

  /** Any number of calls in a row cause one update. */
  refresh(vhost: string): void {
    if (this.outdated.has(vhost)) return;
    this.outdated.add(vhost);
    this.updates.run(() => this.update(vhost)).catch((error) => reportBug(this.broker.logger, error));
  }

  /** Resolves when the links match the changes so far. They may still be connecting. */
  settled(): Promise<void> {
    return this.updates.settled();
  }

  restart(kind: string, vhost: string, name: string): boolean {
    return this.byVhost.get(vhost)?.restart(kind, name) ?? false;
  }

  onStopped(vhost: string): void {
    this.byVhost.delete(vhost);
  }

  retire(done: Promise<void>): void {
    this.retiring.add(done);
    void done.then(() => this.retiring.delete(done));
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const links of this.byVhost.values()) links.drain();
    await Promise.all(this.retiring);
  }

  private async update(name: string): Promise<void> {
    const { store, vhosts, linkParameters } = this.broker;
    // An import declares its queues once its parameters are stored. A link must not declare them first, in its own way.
    await store.journal.flush().catch(() => {});
    await nextTurn();
    this.outdated.delete(name);
    const vhost = vhosts.find(name);
    const isWanted = vhost?.isOpen && !this.isClosed && linkParameters.in(name).length > 0;
    const known = this.byVhost.get(name);
    if (!isWanted) {
      known?.removeAll();
      return;
    }
    const links = known ?? new VhostLinks(this, vhost);
    this.byVhost.set(name, links);
    await links.update();
  }
}
