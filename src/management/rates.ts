import type { Broker } from '../core/broker/broker.ts';
import type { Queue } from '../core/queue/queue.ts';
import { DeadlineTimer } from '../runtime/clock.ts';
import { Count, type Counter, type CountName } from '../runtime/counter.ts';

/** The figures at one moment. A subject whose figures were all zero is left out. */
interface Sample {
  readonly atMs: number;
  readonly figures: WeakMap<Counter | Queue, number[]>;
}

const depthsOf = (queue: Queue): number[] => [queue.readyCount, queue.unacked.count];

/** Computes rates from the last two samples and the current counts, so a message costs only its counting. */
export class Rates {
  private older: Sample;
  private newer: Sample;
  /** When each counter last changed, by the wall clock. */
  private readonly activeAtMs = new WeakMap<Counter, number>();
  private readonly timer: DeadlineTimer;

  constructor(
    private readonly broker: Broker,
    private readonly intervalMs: number,
  ) {
    this.timer = new DeadlineTimer(broker.clocks.monotonic, () => this.advance());
    this.older = this.newer = { atMs: broker.clocks.monotonic.nowMs(), figures: new WeakMap() };
    this.advance();
    this.older = this.newer;
  }

  perSecond(counter: Counter, name: CountName): number {
    return this.change(counter, Count[name], counter.total(name));
  }

  /** How fast the numbers of ready and of unacknowledged messages grow. */
  growthOf(queue: Queue): number[] {
    return depthsOf(queue).map((depth, index) => this.change(queue, index, depth));
  }

  /** Returns undefined for a counter that has changed since the last sample. */
  idleSinceMs(counter: Counter): number | undefined {
    return differs(counter.totals, this.newer.figures.get(counter)) ? undefined : this.activeAtMs.get(counter);
  }

  close(): void {
    this.timer.cancel();
  }

  private change(subject: Counter | Queue, index: number, present: number): number {
    const elapsedMs = this.broker.clocks.monotonic.nowMs() - this.older.atMs;
    return elapsedMs > 0 ? (1000 * (present - (this.older.figures.get(subject)?.[index] ?? 0))) / elapsedMs : 0;
  }

  private advance(): void {
    const { clocks, vhosts } = this.broker;
    const last = this.newer.figures;
    const figures: Sample['figures'] = new WeakMap();
    const note = (subject: Counter | Queue, values: number[]): boolean => {
      const before = last.get(subject);
      const hasChanged = differs(values, before);
      if (hasChanged || before) figures.set(subject, before && !hasChanged ? before : [...values]);
      return hasChanged;
    };
    const count = ({ counter }: { counter: Counter }): void => {
      if (note(counter, counter.totals) || !this.activeAtMs.has(counter))
        this.activeAtMs.set(counter, clocks.message.nowMs());
    };

    count(this.broker);
    for (const vhost of vhosts.all) {
      for (const counted of [vhost, ...vhost.exchanges.values(), ...vhost.queues.values()]) count(counted);
      for (const queue of vhost.queues.values()) note(queue, depthsOf(queue));
    }
    for (const session of this.broker.clients.remoteSessions) {
      count(session);
      for (const channel of session.channels) count(channel);
    }
    this.older = this.newer;
    this.newer = { atMs: clocks.monotonic.nowMs(), figures };
    this.timer.fireIn(this.intervalMs);
  }
}

function differs(values: number[], before: number[] | undefined): boolean {
  return values.some((value, index) => value !== (before?.[index] ?? 0));
}
