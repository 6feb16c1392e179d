import type { Broker } from '../core/broker/broker.ts';
import { descriptorsOfProcess } from '../runtime/descriptors.ts';
import { inBackground } from '../runtime/error-boundary.ts';
import { freeBytesIn } from '../runtime/free-space.ts';
import { DAY_MS, type Figures, History } from './history.ts';

/** The resources whose history is kept. */
export const RESOURCES = ['mem_used', 'sockets_used', 'disk_free', 'fd_used'] as const;
type Resource = (typeof RESOURCES)[number];

/** A figure is undefined if the system does not tell it. */
export type Resources = Record<Resource | 'fd_total', number | undefined>;

interface Reading {
  readonly atMs: number;
  /** In the order of `RESOURCES`, with NaN for what is unknown. */
  readonly figures: Figures;
}

/** What the process uses of the machine, now and earlier. */
export class NodeResources {
  private readonly history = new History(DAY_MS);
  private older: Reading | undefined;
  private newer: Reading | undefined;
  private isSampling = false;

  constructor(
    private readonly broker: Broker,
    private readonly dataDir: string | undefined,
  ) {}

  async read(): Promise<Resources> {
    const freeBytes = freeBytesIn(this.dataDir ?? '.').catch(() => undefined);
    const { open, limit } = await descriptorsOfProcess();
    return {
      mem_used: process.memoryUsage.rss(),
      sockets_used: this.broker.clients.connections.size,
      disk_free: await freeBytes,
      fd_used: open,
      fd_total: limit,
    };
  }

  /** Starts a reading for the history, unless the last is still under way. */
  sample(): void {
    if (this.isSampling) return;
    this.isSampling = true;
    const done = (): void => {
      this.isSampling = false;
    };
    inBackground(this.broker.logger, this.record().finally(done));
  }

  /** The change between the last two samples. */
  perSecond(name: Resource): number {
    const { older, newer } = this;
    if (!older || !newer || newer.atMs === older.atMs) return 0;
    return (1000 * (figureOf(newer.figures, name) - figureOf(older.figures, name))) / (newer.atMs - older.atMs) || 0;
  }

  /** As `History.at`. The result also ends at a reading that failed. */
  earlier(name: Resource, timesMs: readonly number[]): number[] {
    const values = this.history.at(this, this.newer?.figures ?? [], timesMs).map((all) => figureOf(all, name));
    const end = values.findIndex(Number.isNaN);
    return end < 0 ? values : values.slice(0, end);
  }

  private async record(): Promise<void> {
    const resources = await this.read();
    const atMs = this.broker.clocks.monotonic.nowMs();
    this.older = this.newer;
    this.newer = { atMs, figures: RESOURCES.map((name) => resources[name] ?? Number.NaN) };
    if (this.older) this.history.noteChange(this, this.older.figures);
    this.history.addFrame(atMs);
  }
}

const figureOf = (figures: Figures, name: Resource): number => figures[RESOURCES.indexOf(name)] as number;
