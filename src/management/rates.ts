import type { Broker } from '../core/broker/broker.ts';
import { Queue } from '../core/queue/queue.ts';
import { WorkQueue } from '../core/queue/work-queue.ts';
import type { VirtualHost } from '../core/vhost/vhost.ts';
import { DeadlineTimer } from '../runtime/clock.ts';
import type { Counter } from '../runtime/counter.ts';
import { DAY_MS, type Figures, History, HOUR_MS } from './history.ts';
import { NodeResources } from './node-resources.ts';

/** What holds messages. Its figures are those of `DEPTHS`. */
export type Holder = Queue | VirtualHost | Broker;

export const DEPTHS = ['messages', 'messages_ready', 'messages_unacknowledged'] as const;

/** The figures at one moment. A subject whose figures were all zero is left out. */
interface Sample {
  readonly atMs: number;
  readonly figures: WeakMap<object, Figures>;
}

const ZEROS: Figures = [];

export function depthsIn(holder: Holder): Figures {
  if (holder instanceof Queue) return [holder.messageCount, holder.readyCount, holder.unacked.count];
  return sumOf('vhosts' in holder ? holder.vhosts.all.map(depthsIn) : [...holder.queues.values()].map(depthsIn));
}

const sumOf = (depths: Figures[]): Figures =>
  DEPTHS.map((_, index) => depths.reduce((total, figures) => total + (figures[index] as number), 0));

/** Samples the counts, for rates and for their history, so a message costs only its counting. */
export class Rates {
  readonly node: NodeResources;
  private older: Sample;
  private newer: Sample;
  /** The broker and its vhosts have a history of their own, which many busy queues cannot shorten. */
  private readonly ofTotals = new History(DAY_MS);
  private readonly ofObjects = new History(HOUR_MS);
  /** The subjects of `ofTotals`. */
  private readonly totals = new WeakSet<object>();
  /** When each counter last changed, by the wall clock. */
  private readonly activeAtMs = new WeakMap<Counter, number>();
  private readonly timer: DeadlineTimer;

  constructor(
    private readonly broker: Broker,
    dataDir: string | undefined,
    private readonly intervalMs: number,
  ) {
    this.node = new NodeResources(broker, dataDir);
    this.timer = new DeadlineTimer(broker.clocks.monotonic, () => {
      this.advance();
      this.node.sample();
    });
    this.older = this.newer = { atMs: broker.clocks.monotonic.nowMs(), figures: new WeakMap() };
    this.advance();
    this.older = this.newer;
  }

  /** How fast one of a subject's figures has come to its present value, since the last sample but one. */
  perSecond(subject: object, index: number, present: number): number {
    const elapsedMs = this.broker.clocks.monotonic.nowMs() - this.older.atMs;
    return elapsedMs > 0 ? (1000 * (present - (this.older.figures.get(subject)?.[index] ?? 0))) / elapsedMs : 0;
  }

  /** As `History.at`, by the monotonic clock, and summed over the subjects. */
  earlier(subjects: readonly (Counter | Holder)[], timesMs: readonly number[]): Figures[] {
    const seriesOf = (subject: Counter | Holder): Figures[] => {
      const history = this.totals.has(subject) ? this.ofTotals : this.ofObjects;
      return history.at(subject, this.newer.figures.get(subject) ?? ZEROS, timesMs);
    };
    const steps = timesMs.map((): number[] => []);
    for (const subject of subjects) addSteps(steps, seriesOf(subject));
    const sums: number[] = [];
    return steps.map((step) => [...addTo(sums, step, 1)]);
  }

  /** The share of the recent time in which no message had to wait for a consumer. It is 0 without consumers. */
  consumerCapacityOf({ consumerCount, waitTime }: WorkQueue): number {
    return consumerCount === 0 ? 0 : Math.max(0, 1 - this.perSecond(waitTime, 0, waitTime.totalMs) / 1000);
  }

  /** Returns undefined for a counter that has changed since the last sample. */
  idleSinceMs(counter: Counter): number | undefined {
    return differs(counter.totals, this.newer.figures.get(counter)) ? undefined : this.activeAtMs.get(counter);
  }

  close(): void {
    this.timer.cancel();
  }

  private advance(): void {
    const { broker, ofTotals, ofObjects } = this;
    const { clocks } = broker;
    const last = this.newer.figures;
    const figures: Sample['figures'] = new WeakMap();
    const note = (subject: object, values: Figures, history?: History): boolean => {
      const before = last.get(subject);
      const hasChanged = differs(values, before);
      if (hasChanged || before) figures.set(subject, before && !hasChanged ? before : [...values]);
      if (hasChanged) history?.noteChange(subject, before ?? ZEROS);
      return hasChanged;
    };
    const count = ({ counter }: { counter: Counter }, history = ofObjects): void => {
      if (note(counter, counter.totals, history) || !this.activeAtMs.has(counter))
        this.activeAtMs.set(counter, clocks.message.nowMs());
    };
    const noteQueue = (queue: Queue): Figures => {
      const depths = depthsIn(queue);
      count(queue);
      note(queue, depths, ofObjects);
      if (queue instanceof WorkQueue) note(queue.waitTime, [queue.waitTime.totalMs]);
      return depths;
    };
    const noteTotals = (holder: Broker | VirtualHost, parts: Figures[]): Figures => {
      const depths = sumOf(parts);
      this.totals.add(holder).add(holder.counter);
      count(holder, ofTotals);
      note(holder, depths, ofTotals);
      return depths;
    };
    const noteVhost = (vhost: VirtualHost): Figures => {
      for (const exchange of vhost.exchanges.values()) count(exchange);
      return noteTotals(vhost, [...vhost.queues.values()].map(noteQueue));
    };

    noteTotals(broker, broker.vhosts.all.map(noteVhost));
    for (const session of broker.clients.remoteSessions) {
      count(session);
      for (const channel of session.channels) count(channel);
    }
    this.older = this.newer;
    this.newer = { atMs: clocks.monotonic.nowMs(), figures };
    for (const history of [ofTotals, ofObjects]) history.addFrame(this.newer.atMs);
    this.timer.fireIn(this.intervalMs);
  }
}

/** Adds each sample's difference from the one before, so an idle subject costs little. `steps` ends where `series` does. */
function addSteps(steps: number[][], series: Figures[]): void {
  steps.length = Math.min(steps.length, series.length);
  let previous = ZEROS;
  for (let position = 0; position < steps.length; position++) {
    const figures = series[position] as Figures;
    if (figures !== previous) addTo(addTo(steps[position] as number[], figures, 1), previous, -1);
    previous = figures;
  }
}

function addTo(sums: number[], figures: Figures, sign: 1 | -1): number[] {
  for (let index = 0; index < figures.length; index++)
    sums[index] = (sums[index] ?? 0) + sign * (figures[index] as number);
  return sums;
}

function differs(values: Figures, before: Figures | undefined): boolean {
  return values.some((value, index) => value !== (before?.[index] ?? 0));
}
