// The source converts each message for its consumer, and neither protocol shows all of the other's messages: AMQP 0-9-1
// has no subject, and AMQP 1.0 no nested headers. Nor does either tell how a message was published. So each message is read
// by AMQP 1.0 too, and that reading takes nothing.
import { setTimeout as sleep } from 'node:timers/promises';
import type { AmqpUri } from '../../protocols/amqp091/client/uri.ts';
import { monotonicMs } from '../../runtime/real-time.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { Delivery } from '../delivery.ts';
import { Amqp10Form, keyOf } from './amqp10-form.ts';
import { Amqp10Reader } from './amqp10-reader.ts';
import { LeftAtSource, orAllowLoss } from './report.ts';
import { BATCH_MESSAGES, RETURN_WAIT_MS, type SourceQueue } from './source-queue.ts';
import { settingOf } from './survey.ts';
import { Refused } from './target-queue.ts';

const POLL_MS = 5;

const CHANGED = 'it changed at the source while it was being read, as when a message expires. Run this again';
const HAS_TWO_FORMS = orAllowLoss(
  'AMQP 1.0 shows more of its next message than can be brought, such as the response topic or correlation data of MQTT 5',
  'Consume it at the source',
);

export interface Completed {
  /** The batch, in which each message before the stop is whole. */
  readonly batch: Delivery[];
  readonly stop?: Refused;
}

export class Amqp10Pass {
  /** The forms that wait for their deliveries, by key, with the next one last. */
  private readonly forms = new Map<string, Amqp10Form[]>();
  /** How many messages at the head of the queue have been read. */
  private ahead = 0;
  /** What `source.total` resolves with unless a message has expired since the reading. */
  private total = 0;
  private hasMessageTtls = false;
  /** Whether some forms differ and have the same key, so that only their order says whose they are. */
  private dependsOnOrder = false;

  constructor(
    private readonly uri: AmqpUri,
    private readonly source: SourceQueue,
    private readonly allowsLoss: boolean,
  ) {}

  /** Reads the head of a classic or quorum queue, and resolves with how many messages to take from it next. */
  async readWindow(size: number): Promise<number> {
    if (this.ahead === 0) this.ahead = await this.readHead(size);
    // After an interruption, a quorum queue would put a window behind the rest of what was read.
    const count = this.ahead <= 2 * BATCH_MESSAGES ? this.ahead : size;
    this.ahead -= count;
    return count;
  }

  /** Call before `complete`, with a batch of the window in hand. A message that has expired would pass its form to the next. */
  async discardIfShifted(): Promise<void> {
    const mayExpire = this.hasMessageTtls || settingOf(this.source.listed, 'message-ttl') !== undefined;
    if (mayExpire && this.dependsOnOrder && (await this.source.total()) < this.total) this.forms.clear();
  }

  /** Reads the messages of a stream that AMQP 0-9-1 has just delivered. */
  async readAgain(batch: Delivery[]): Promise<void> {
    await this.reading(batch[0]?.offset, async (reader) => {
      for await (const encoded of reader.read(batch.length, false)) this.add(encoded);
    });
  }

  complete(delivered: Delivery[]): Completed {
    const batch = [...delivered];
    for (const [index, delivery] of delivered.entries()) {
      const form = this.forms.get(keyOf(delivery.message))?.pop();
      const whole = form?.complete(delivery);
      if (whole) batch[index] = whole;
      else if (!this.allowsLoss) return { batch, stop: new Refused(delivery, form ? HAS_TWO_FORMS : CHANGED) };
    }
    return { batch };
  }

  private async readHead(size: number): Promise<number> {
    const before = await this.source.status();
    this.total = before.messageCount + this.source.received;
    let count = 0;
    const isRead = await this.reading(undefined, async (reader) => {
      // A quorum queue puts what comes back behind earlier returns, so only reading past all of those keeps the order.
      for (let asked = size, more = 1; asked > 0; more = Math.min(2 * more, BATCH_MESSAGES)) {
        const wanted = count + asked;
        let last: Amqp10Form | undefined;
        for await (const encoded of reader.read(asked, true)) [last, count] = [this.add(encoded), count + 1];
        asked = count === wanted && last?.wasReturned && this.source.listed.type === 'quorum' ? more : 0;
      }
    });
    const expired = Math.max(0, before.messageCount - (await this.countOnceReturned()));
    // Where all of them have expired, others are at the head now.
    if (isRead && count > 0 && expired >= count) return this.readHead(size);
    return isRead ? Math.max(0, count - expired) : size;
  }

  /** The source takes a consumer's messages back as it removes the consumer. */
  private async countOnceReturned(): Promise<number> {
    const deadlineMs = monotonicMs() + RETURN_WAIT_MS;
    for (;;) {
      const { messageCount, consumerCount } = await this.source.status();
      if (consumerCount === 0 || monotonicMs() >= deadlineMs) return messageCount;
      await sleep(POLL_MS);
    }
  }

  /** Resolves with false if the reading failed and the user accepts that. */
  private async reading(offset: number | undefined, use: (reader: Amqp10Reader) => Promise<void>): Promise<boolean> {
    const { vhost, name: queue } = this.source.listed;
    this.forms.clear();
    this.dependsOnOrder = false;
    try {
      await Amqp10Reader.using({ ...this.uri, vhost }, { queue, offset }, use);
      return true;
    } catch (error) {
      if (this.allowsLoss) return false;
      const reason = `it could not be read by AMQP 1.0 (${errorText(error)}), and AMQP 0-9-1 may not show all of a message`;
      throw new LeftAtSource(orAllowLoss(reason, 'Run this again'));
    } finally {
      for (const alike of this.forms.values()) alike.reverse();
    }
  }

  private add(encoded: Buffer): Amqp10Form {
    const form = new Amqp10Form(encoded);
    const alike = this.forms.get(form.key);
    this.hasMessageTtls ||= form.hasTtl;
    this.dependsOnOrder ||= alike?.[0]?.equals(form) === false;
    if (alike) alike.push(form);
    else this.forms.set(form.key, [form]);
    return form;
  }
}
