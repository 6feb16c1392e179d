import { type Batch, RECORD_UNITS } from './batch.ts';

/** Writes its changes only when a batch is cut, that is, closed for writing. By then many of them have cancelled out. */
export interface BatchSource {
  writeChanges(): void;
}

/**
 * The sources that have changes for the open batch. Thousands of them write in several turns. One that changes after
 * its turn writes again, so a batch is complete only at a moment when no source is dirty.
 */
export class DirtySources {
  private readonly sources = new Set<BatchSource>();
  private leftByLastTurn = 0;

  get size(): number {
    return this.sources.size;
  }

  get arePartlyWritten(): boolean {
    return this.leftByLastTurn > 0;
  }

  add(source: BatchSource): void {
    this.sources.add(source);
  }

  /** Each turn leaves fewer dirty sources than the last, even if that takes more than `units`, so a cut always ends. */
  writeSome({ changes }: Batch, units: number): void {
    const { sources } = this;
    const before = this.leftByLastTurn || sources.size;
    let countedFrom = 0;
    // A source that is marked dirty during this loop is visited again.
    for (const source of sources) {
      if (sources.size >= before) countedFrom = changes.length;
      else if (RECORD_UNITS * (changes.length - countedFrom) >= units) break;
      sources.delete(source);
      source.writeChanges();
    }
    this.leftByLastTurn = sources.size;
  }
}
