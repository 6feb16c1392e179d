// The ages of queues' oldest messages. They are found when they are asked for, so they cost a message nothing.

import type { Broker } from '../core/broker/broker.ts';
import type { Queue } from '../core/queue/queue.ts';
import { WorkQueue } from '../core/queue/work-queue.ts';
import { type Message, propertiesOf } from '../message/message.ts';
import { FLAG } from '../message/properties.ts';
import { errorText } from '../runtime/startup-error.ts';
import { inTurns } from '../runtime/turns.ts';
import { waitAtMost } from '../runtime/wait-at-most.ts';
import type { Entry } from '../storage/queues/entry.ts';

/** How long an answer waits for heads that are only on disk. Monitoring must work while the disk does not. */
const READ_TIMEOUT_MS = 1000;

interface Times {
  readonly arrivedAtMs: number;
  /** The publisher's `timestamp` property. */
  readonly timestamp: number | undefined;
}

/** One queue's deliveries that await an answer. */
interface Unanswered {
  firstDeliveredAtMs: number;
  /** The one that entered the queue first. */
  oldest: Entry;
  inMemory: number;
}

function timesIn(message: Message): Times {
  const timestamp = message.bytes.readUInt16BE(0) & FLAG.timestamp ? propertiesOf(message).timestamp : undefined;
  return { arrivedAtMs: message.arrivedAtMs, timestamp: timestamp === undefined ? undefined : Number(timestamp) };
}

const msSince = ({ clock }: Queue, timeMs: number): number => Math.max(0, Math.round(clock.nowMs() - timeMs));

function unansweredIn({ clients }: Broker): Map<Queue, Unanswered> {
  const byQueue = new Map<Queue, Unanswered>();
  for (const { deliveries } of [...clients.sessions].flatMap(({ channels }) => [...channels])) {
    if (deliveries.unackedCount === 0) continue;
    for (const { queue, entry, deliveredAtMs } of deliveries.unanswered) {
      const found = byQueue.get(queue) ?? { firstDeliveredAtMs: deliveredAtMs, oldest: entry, inMemory: 0 };
      found.firstDeliveredAtMs = Math.min(found.firstDeliveredAtMs, deliveredAtMs);
      if (entry.seq < found.oldest.seq) found.oldest = entry;
      if (entry.message) found.inMemory++;
      byQueue.set(queue, found);
    }
  }
  return byQueue;
}

/** Serves one answer. It goes through the channels' deliveries at most once, however many queues the answer has. */
export class Survey {
  private unanswered: Map<Queue, Unanswered> | undefined;

  constructor(
    private readonly broker: Broker,
    private readonly known: WeakMap<Entry, Times>,
  ) {}

  /** Returns 0 if nothing is ready. Returns undefined for a stream, and while the head is only on disk. */
  readyAgeMs(queue: Queue): number | undefined {
    if (!(queue instanceof WorkQueue)) return undefined;
    if (queue.readyCount === 0) return 0;
    const times = this.timesOf(queue.inspector.oldestReady);
    return times && msSince(queue, times.arrivedAtMs);
  }

  /** How long ago the earliest delivery that has no answer was made, or 0 if there is none. */
  unackedAgeMs(queue: Queue): number {
    const found = this.unansweredOf(queue);
    return found ? msSince(queue, found.firstDeliveredAtMs) : 0;
  }

  /** It includes the messages that wait for a retry or for their dead-letter target. */
  readyInMemory(queue: WorkQueue): number {
    return Math.max(0, queue.inspector.resident.count - this.unackedInMemory(queue));
  }

  unackedInMemory(queue: Queue): number {
    return this.unansweredOf(queue)?.inMemory ?? 0;
  }

  /** The lower `timestamp` of the oldest ready and the oldest unacknowledged message, as in RabbitMQ. */
  headTimestamp(queue: Queue): number | undefined {
    const heads = this.headsOf(queue).map((entry) => this.timesOf(entry));
    const timestamps = heads.flatMap((times) => times?.timestamp ?? []);
    return timestamps.length > 0 && heads.every(Boolean) ? Math.min(...timestamps) : undefined;
  }

  needsRead(queue: Queue): queue is WorkQueue {
    return this.headsOf(queue).some((entry) => !this.timesOf(entry));
  }

  /** Undefined stands for a ready head that is only on disk. */
  headsOf(queue: Queue): (Entry | undefined)[] {
    if (!(queue instanceof WorkQueue)) return [];
    const unacked = this.unansweredOf(queue)?.oldest;
    return [...(queue.readyCount > 0 ? [queue.inspector.oldestReady] : []), ...(unacked ? [unacked] : [])];
  }

  /** Remembers what it finds, because the message may be paged out later. */
  timesOf(entry: Entry | undefined): Times | undefined {
    if (entry?.message && !this.known.has(entry)) this.known.set(entry, timesIn(entry.message));
    return entry && this.known.get(entry);
  }

  private unansweredOf(queue: Queue): Unanswered | undefined {
    if (queue.unacked.count === 0) return undefined;
    this.unanswered ??= unansweredIn(this.broker);
    return this.unanswered.get(queue);
  }
}

/** Reads the heads that are only on disk. It reads one at a time, so consumers' reads never wait behind thousands. */
export class QueueHeads {
  private readonly known = new WeakMap<Entry, Times>();
  private readonly unread = new Map<WorkQueue, Survey>();
  private reading: Promise<void> | undefined;

  constructor(private readonly broker: Broker) {}

  /** Waits a limited time for these queues' heads. The reads then go on, and a later survey has their results. */
  async survey(queues: readonly Queue[]): Promise<Survey> {
    const survey = new Survey(this.broker, this.known);
    let needsReads = false;
    await inTurns(this.broker.clocks.turn, queues, (queue) => {
      if (!survey.needsRead(queue)) return;
      needsReads = true;
      this.unread.set(queue, survey);
    });
    if (!needsReads || this.unread.size === 0) return survey;
    this.reading ??= this.readAll();
    await waitAtMost(READ_TIMEOUT_MS, this.reading);
    return new Survey(this.broker, this.known);
  }

  private async readAll(): Promise<void> {
    for (const [queue, survey] of this.unread) {
      await this.read(queue, survey).catch((error) =>
        this.broker.logger.debug({ queue: queue.name, cause: errorText(error) }, "A queue's head could not be read"),
      );
      this.unread.delete(queue);
    }
    this.reading = undefined;
  }

  private async read(queue: WorkQueue, survey: Survey): Promise<void> {
    await queue.inspector.peekHeads((entry, message) => this.known.set(entry, timesIn(message)));
    for (const entry of survey.headsOf(queue)) {
      if (!entry || queue.isStopped || survey.timesOf(entry)) continue;
      const message = await queue.inspector.read(entry);
      if (message) this.known.set(entry, timesIn(message));
    }
  }
}
