import Denque from 'denque';
import type { QueueStatus } from '../../core/session/declaring.ts';
import { EMPTY_TABLE, type FieldTable } from '../../message/field.ts';
import { clearTimeout, monotonicMs, setTimeout } from '../../runtime/real-time.ts';
import { Delivery } from '../delivery.ts';
import type { RemoteEnd } from '../ends/remote-end.ts';
import { LeftAtSource } from './report.ts';
import type { ListedQueue } from './survey.ts';

/** A batch has at most this many messages and, unless it is a single message, this many bytes. */
export const BATCH_MESSAGES = 1000;
const BATCH_BYTES = 4 * 1024 * 1024;
/** The socket is not read while this many messages or bytes wait. */
const BUFFER_MESSAGES = 2 * BATCH_MESSAGES;
const BUFFER_BYTES = 2 * BATCH_BYTES;
/** After this long without a delivery, the source is asked whether more is to come. */
const QUIET_MS = 500;
const STALL_MS = 60_000;
/** The source takes back the messages of a closed connection in the background. */
export const RETURN_WAIT_MS = 5000;

export const deletedAtSource = (): LeftAtSource =>
  new LeftAtSource('it was deleted at the source, or expired there, before it could be read');

/** Reads one queue of the source, over a connection of its own, in batches and with bounded memory. */
export class SourceQueue {
  /** The most returns that any message had when it was delivered. */
  mostReturns = 0;
  received = 0;
  private readonly buffer = new Denque<Delivery>();
  private bufferedBytes = 0;
  private consumerCount = 0;
  private isAwaitingReply = false;
  private failure: Error | undefined;
  private wake = (): void => {};

  constructor(
    private readonly end: RemoteEnd,
    readonly listed: ListedQueue,
    private readonly onDelivery: (delivery: Delivery) => void,
  ) {
    void end.ended.then((cause) => {
      this.failure = cause ?? new Error('the connection is closed');
      this.wake();
    });
  }

  /** Unlike the HTTP API's, these counts do not lag, but for a RabbitMQ stream's. */
  async status(): Promise<QueueStatus> {
    const status = await this.end.findQueue(this.listed.name);
    if (!status) throw deletedAtSource();
    return status;
  }

  /** The messages that are ready, and those that were received. One that is on its way may count twice. */
  total(): Promise<number> {
    return this.unpaused(async () => {
      const { messageCount } = await this.status();
      await this.end.whenSettled();
      return messageCount + this.received;
    });
  }

  /**
   * Yields the next `count` messages, or fewer if the queue runs out. They stay unacknowledged, and no others are taken.
   * `prefetch` may be 0 for all that there are, if nothing is to be read afterwards.
   */
  async *take(count: number, prefetch = count): AsyncGenerator<Delivery[]> {
    // An auto-delete queue would go with its first consumer.
    if (this.listed.auto_delete) return yield* this.fetch(count);
    await this.consume(prefetch);
    const isDrained = async (): Promise<boolean> => (await this.status()).messageCount === 0;
    for (let missing = count; missing > 0; ) {
      const batch = await this.nextBatch(missing, isDrained);
      if (batch.length === 0) break;
      missing -= batch.length;
      yield batch;
    }
    if (prefetch > 0) await this.unpaused(() => this.end.cancel());
  }

  /** Resolves once the source has taken the acknowledgement of this delivery and all before it. */
  async acknowledge(last: Delivery): Promise<void> {
    this.grantCredit(last);
    await this.unpaused(() => this.end.whenSettled());
  }

  /** For a stream, where an acknowledgement takes nothing away. */
  grantCredit({ tag }: Delivery): void {
    this.end.acknowledge(tag, true);
  }

  consume(prefetch: number, given: FieldTable = EMPTY_TABLE): Promise<void> {
    const { name: queue, type } = this.listed;
    // A quorum queue takes a lost connection's messages back in the order of its consumers' tags.
    const tag = `leveret-migrate-${String(this.consumerCount++).padStart(9, '0')}`;
    return this.end.consume({
      queue,
      tag,
      prefetch,
      noAck: false,
      arguments: given,
      onMessage: (message, deliveryTag, redelivered) => this.add(new Delivery(message, deliveryTag, redelivered, type)),
    });
  }

  /** Returns no message if none comes and `isOver` agrees. */
  async nextBatch(most: number, isOver: () => Promise<boolean>, stallMs = STALL_MS): Promise<Delivery[]> {
    const deadlineMs = monotonicMs() + stallMs;
    while (this.buffer.length === 0) {
      await this.arrival(QUIET_MS);
      if (this.buffer.length > 0) break;
      // A full buffer would hold the answer back, so a delivery ends the wait too.
      const isQuiet = await Promise.race([this.confirmOver(isOver), this.arrival(STALL_MS)]).finally(() => this.wake());
      if (this.buffer.length > 0) break;
      if (isQuiet) return [];
      if (monotonicMs() > deadlineMs) throw new LeftAtSource(`the source delivered nothing for ${STALL_MS / 1000} s`);
    }
    // Each batch costs a sync, so it is worth waiting for what is on its way.
    for (let length = 0; length < this.buffer.length && !this.hasBatch(most); await this.arrival(0))
      length = this.buffer.length;
    return this.cutBatch(most);
  }

  /** The source puts back what is not acknowledged. */
  close(): Promise<void> {
    return this.end.close();
  }

  private async *fetch(count: number): AsyncGenerator<Delivery[]> {
    const { name, type } = this.listed;
    for (let missing = count; missing > 0; missing--) {
      const fetched = await this.unpaused(() => this.end.get(name));
      if (!fetched) break;
      this.add(new Delivery(fetched.message, fetched.tag, fetched.redelivered, type));
      if (this.hasBatch(BATCH_MESSAGES)) yield this.cutBatch(BATCH_MESSAGES);
    }
    while (this.buffer.length > 0) yield this.cutBatch(BATCH_MESSAGES);
  }

  /** The source's answer on the consumer's channel comes after every delivery that it has under way. */
  private async confirmOver(isOver: () => Promise<boolean>): Promise<boolean> {
    const answer = await isOver();
    await this.end.whenSettled();
    return answer;
  }

  private hasBatch(most: number): boolean {
    return this.buffer.length >= Math.min(most, BATCH_MESSAGES) || this.bufferedBytes >= BATCH_BYTES;
  }

  private cutBatch(most: number): Delivery[] {
    const batch: Delivery[] = [];
    let bytes = 0;
    for (let next = this.buffer.peekFront(); next; next = this.buffer.peekFront()) {
      const { length } = next.message.bytes;
      if (batch.length >= Math.min(most, BATCH_MESSAGES) || (batch.length > 0 && bytes + length > BATCH_BYTES)) break;
      batch.push(this.buffer.shift() as Delivery);
      bytes += length;
    }
    this.bufferedBytes -= bytes;
    this.updatePause();
    return batch;
  }

  private add(delivery: Delivery): void {
    this.onDelivery(delivery);
    this.received++;
    this.buffer.push(delivery);
    this.bufferedBytes += delivery.message.bytes.length;
    this.mostReturns = Math.max(this.mostReturns, delivery.returns);
    this.updatePause();
    this.wake();
  }

  /** Resolves at the next delivery, or after `timeoutMs`. */
  private async arrival(timeoutMs: number): Promise<void> {
    if (this.failure) throw this.failure;
    const timer = setTimeout(() => this.wake(), timeoutMs);
    await new Promise<void>((resolve) => {
      this.wake = resolve;
    });
    clearTimeout(timer);
  }

  private async unpaused<Reply>(request: () => Promise<Reply>): Promise<Reply> {
    this.isAwaitingReply = true;
    this.updatePause();
    try {
      return await request();
    } finally {
      this.isAwaitingReply = false;
    }
  }

  private updatePause(): void {
    const isFull = this.buffer.length >= BUFFER_MESSAGES || this.bufferedBytes >= BUFFER_BYTES;
    this.end.setPaused(isFull && !this.isAwaitingReply);
  }
}
