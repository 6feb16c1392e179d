import { setTimeout as sleep } from 'node:timers/promises';
import type { QueueStatus } from '../../core/session/declaring.ts';
import { BrokerError } from '../../message/errors.ts';
import { Refusal } from '../../protocols/amqp091/client/connection.ts';
import { monotonicMs } from '../../runtime/real-time.ts';
import type { Delivery } from '../delivery.ts';
import { CANCELLED } from '../ends/end.ts';
import { Amqp10Pass } from './amqp10-pass.ts';
import { ApiRefusal, undefinedIfNotFound } from './api.ts';
import { copy } from './copy.ts';
import { type Plan, subjectOf } from './definitions.ts';
import type { LimitPolicy } from './limit-policy.ts';
import { move } from './move.ts';
import { type Position, startOf } from './position.ts';
import { goneFromSource, LeftAtSource, messagesIn, orAllowLoss, type QueueCounts } from './report.ts';
import type { SourceBroker } from './source-broker.ts';
import { deletedAtSource, RETURN_WAIT_MS, SourceQueue } from './source-queue.ts';
import { copyStream } from './stream.ts';
import { deliveryLimitOf, type Item, isVersion3, type ListedQueue, queueOf, type Survey, settingOf } from './survey.ts';
import { positionIn, TargetQueue, type TargetState, targetStateOf } from './target-queue.ts';

export interface Run extends Plan {
  readonly broker: SourceBroker;
  readonly limitPolicy: LimitPolicy;
  readonly isCopy: boolean;
  readonly allowsLoss: boolean;
  /** Until then, on the monotonic clock, the source may still show what a killed run held. */
  readonly releasedByMs: number;
  onProgress(counts: QueueCounts): void;
}

const TRANSFERS = { move, copy, stream: copyStream };
/** The bindings of an MQTT session have this argument if its client speaks version 5. */
const MQTT5_OPTIONS = 'x-mqtt-subscription-opts';
const POLL_MS = 100;

/** Brings one queue's messages, and accounts for all that do not end up in Leveret. */
export class QueueMigration {
  readonly counts: QueueCounts;
  private readonly method: Position['method'];
  private readonly deliveryLimit: number;
  private readonly opened: SourceQueue[] = [];
  /** How many messages Leveret should hold at the end, if none is dropped or consumed. */
  private expected = 0;
  /** How many messages the source should have back at the end, at the least. */
  private returning = 0;
  /** How many messages were ready at the source when the run began. */
  private atStart = 0;
  private hasMessageTtls = false;
  private isLeft = false;

  constructor(
    private readonly run: Run,
    private readonly listed: ListedQueue,
  ) {
    const { vhost, name, type, messages: found } = listed;
    this.counts = { vhost, name, type, found, earlier: 0, brought: 0, atSource: undefined, inLeveret: undefined };
    this.method = type === 'stream' ? 'stream' : run.isCopy ? 'copy' : 'move';
    this.deliveryLimit = deliveryLimitOf(listed, run.source);
  }

  /** Reports what can be known without touching the queue. */
  async preview(): Promise<void> {
    await this.reportingObstacles(async () => {
      const { consumers = 0, messages_unacknowledged: unacked = 0 } = this.listed;
      await this.run.broker.sharedEnd(this.listed.vhost);
      if (this.counts.found === 0) return;
      this.checkReadable();
      this.refuseLoss(this.run.limitPolicy.obstacleTo(this.listed));
      if (this.method !== 'stream' && consumers + unacked > 0) throw inUse(consumers, unacked);
      this.noteLifetimes();
    });
  }

  /** Call before any queue is brought, so that what expires while it waits for its turn is known. */
  async countAtStart(): Promise<void> {
    if (this.method === 'stream' || this.listed.messages === 0) return;
    try {
      this.atStart = (await this.statusAtSource())?.messageCount ?? 0;
    } catch (error) {
      // The queue's turn reports it.
      if (!isAboutQueue(error)) throw error;
    }
  }

  async bring(): Promise<void> {
    await this.reportingObstacles(() => this.transfer());
    // The next queue takes the raised limit away from this one.
    if (this.deliveryLimit < Infinity && this.kept > 0) await this.reportingObstacles(() => this.untilReturned());
    if (this.counts.brought > 0) this.noteLifetimes();
  }

  /** Call when all queues are done, since one may have dead-lettered into another meanwhile, on either side. */
  async recount(): Promise<void> {
    const { counts, run, listed } = this;
    await this.reportingObstacles(async () => {
      const state = await targetStateOf(run.target.api, listed).catch(undefinedIfNotFound);
      counts.inLeveret = state?.messages ?? 0;
      this.reportShortfall(state);
      await this.recountSource();
    });
  }

  private async transfer(): Promise<void> {
    const { counts, run, listed, method, deliveryLimit } = this;
    const state = await targetStateOf(run.target.api, listed);
    const earlier = positionIn(state);
    counts.earlier = earlier?.total ?? 0;
    this.expected = state.messages;
    const found = await this.countWhenFree(earlier !== undefined);
    if (found < this.atStart) {
      counts.found = this.atStart;
      this.problem(`${goneFromSource(this.atStart - found)}, before its turn came`);
    }
    if (found === 0 && method !== 'stream' && !earlier?.unsettled.length) return;
    this.checkReadable();
    const position = this.startingPosition(earlier, state);
    counts.earlier = position.total;
    if (found > (method === 'move' ? position.unsettled.length : position.total)) await this.checkRoom(position);

    const target = new TargetQueue(run.target.api, listed, state.checkpoint?.revision ?? 0, position, (count) => {
      counts.brought += count;
      this.expected += count;
      run.onProgress(counts);
    });
    const limitObstacle = await run.limitPolicy.cover(listed);
    this.refuseLoss(limitObstacle);
    // A second reading would use up a delivery, or end an auto-delete queue.
    const readsTwice = method !== 'copy' && !isVersion3(run.source) && !limitObstacle && !listed.auto_delete;
    const onDelivery = (delivery: Delivery): void => {
      this.hasMessageTtls ||= delivery.hasTtl;
    };
    const openSource = async (): Promise<SourceQueue> => {
      const source = new SourceQueue(await run.broker.connect(listed.vhost), listed, onDelivery);
      this.opened.push(source);
      return source;
    };
    const [problem, note] = [(text: string) => this.problem(text), (text: string) => this.note(text)];
    try {
      const source = await openSource();
      const amqp10 = readsTwice ? new Amqp10Pass(run.broker.uri, source, run.allowsLoss) : undefined;
      await TRANSFERS[method]({ source, target, found, deliveryLimit, amqp10, openSource, problem, note });
    } finally {
      const settled = counts.brought + position.unsettled.length;
      this.returning = method === 'copy' ? found : found - settled;
      await Promise.all(this.opened.splice(0).map((source) => source.close()));
    }
  }

  private checkReadable(): void {
    const { listed, run, deliveryLimit, method } = this;
    if (deliveryLimit === 0 && method === 'copy')
      throw new LeftAtSource('its delivery limit is 0, so a copy would make the source drop every message');
    if (method === 'move') this.refuseLoss(hiddenFieldsOf(listed, run.source));
    if (run.source.overview.leveret_version && Number(listed.arguments['x-partitions'] ?? 1) > 1)
      throw new LeftAtSource("a stream with partitions has no single order. Use 'leveret backup' for it");
  }

  private refuseLoss(reason: string | undefined): void {
    if (reason && !this.run.allowsLoss) throw new LeftAtSource(reason);
  }

  /** Each attempt costs a quorum queue's messages a delivery, so none is made that Leveret is known to refuse. */
  private async checkRoom({ refusedBytes }: Position): Promise<void> {
    const { refusal } = await targetStateOf(this.run.target.api, this.listed, refusedBytes);
    if (refusal) throw new LeftAtSource(`Leveret would refuse its next message: ${refusal}`);
  }

  private startingPosition(earlier: Position | undefined, { messages }: TargetState): Position {
    const { id } = this.run.source;
    if (earlier?.source === id && earlier.method === this.method) return earlier;
    if (earlier?.unsettled.length)
      throw new LeftAtSource('an earlier move into it is unfinished. Run that again first');
    if (!earlier || earlier.method === 'move' || messages === 0) return startOf(id, this.method);
    throw new LeftAtSource('in Leveret it holds an earlier copy. Delete it there, and run this again');
  }

  /** Messages that others hold or take would be missed, and the order would be lost. A stream's readers take nothing. */
  private async countWhenFree(mayBeOwn: boolean): Promise<number> {
    const { listed, run, counts } = this;
    if (this.method === 'stream') return counts.found ?? 0;
    let unacked = listed.messages_unacknowledged ?? 0;
    for (;;) {
      // The list may be hours old by this queue's turn.
      if (unacked > 0) unacked = (await queueOf(run.source.api, listed))?.messages_unacknowledged ?? 0;
      const status = await this.statusAtSource();
      if (!status) throw deletedAtSource();
      const { messageCount, consumerCount } = status;
      counts.found = messageCount + unacked;
      if (consumerCount + unacked === 0) return messageCount;
      if (!mayBeOwn || monotonicMs() >= run.releasedByMs) throw inUse(consumerCount, unacked);
      await sleep(POLL_MS);
    }
  }

  private async statusAtSource(): Promise<QueueStatus | undefined> {
    return (await this.run.broker.sharedEnd(this.listed.vhost)).findQueue(this.listed.name);
  }

  /** A move that ran to its end has reported what it missed. */
  private get kept(): number {
    return this.method === 'copy' || this.isLeft ? this.returning : 0;
  }

  private async untilReturned(): Promise<void> {
    const { counts } = this;
    for (let waitedMs = 0; ; waitedMs += POLL_MS) {
      counts.atSource = (await this.statusAtSource())?.messageCount ?? 0;
      if (counts.atSource >= this.kept || waitedMs >= RETURN_WAIT_MS) return;
      await sleep(POLL_MS);
    }
  }

  private async recountSource(): Promise<void> {
    const { counts, method, isLeft } = this;
    if (method === 'stream') {
      // The source's own count lags, and includes entries that are not messages.
      if (!isLeft) counts.found = counts.earlier + counts.brought;
      counts.atSource = counts.found;
      return;
    }
    const found = counts.found ?? 0;
    await this.untilReturned();
    const [{ atSource = 0 }, { kept }] = [counts, this];
    if (atSource < kept)
      this.problem(
        `the source has ${kept - atSource} fewer than it should: a TTL, a length limit or the delivery limit`,
      );
    if (!isLeft && atSource > (method === 'copy' ? found : 0))
      this.problem('messages reached it at the source meanwhile. Stop its publishers, and run this again');
  }

  private reportShortfall(state: TargetState | undefined): void {
    const { earlier, brought } = this.counts;
    const missing = Math.max(this.expected, earlier + brought) - (state?.messages ?? 0);
    if (missing <= 0 || earlier + brought === 0) return;
    const fewer = `Leveret holds ${messagesIn(missing)} fewer than it was brought`;
    if (!state) this.problem(`${fewer}: the queue was deleted there, or its x-expires has passed`);
    else if (state.consumers > 0 && this.method !== 'stream') this.note(`${fewer}, and the queue has consumers there`);
    else if (this.method === 'stream') this.problem(`${fewer}: its retention has dropped them`);
    else this.problem(`${fewer}: they expired, or were consumed or purged there`);
  }

  private noteLifetimes(): void {
    const { listed } = this;
    const [ttlMs, expiresMs] = [settingOf(listed, 'message-ttl'), settingOf(listed, 'expires')];
    if (!listed.durable) this.note('it is not durable, so a restart of Leveret deletes it with its messages');
    if (ttlMs !== undefined) this.note(`its messages' TTL of ${ttlMs} ms starts again in Leveret`);
    if (this.hasMessageTtls && this.method !== 'stream')
      this.note('it has messages with a TTL of their own, which starts again in Leveret');
    if (expiresMs !== undefined)
      this.note(`Leveret deletes it with its messages once it is unused for ${expiresMs} ms`);
    if (listed.messages_dlx)
      this.problem(`${listed.messages_dlx} dead letters wait inside it, where no client can read`);
  }

  /** Reports the first reason that concerns this queue alone. Any other error ends the migration. */
  private async reportingObstacles(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!isAboutQueue(error)) throw error;
      if (!this.isLeft) this.problem(error.message);
      this.isLeft = true;
    }
  }

  private problem(text: string): void {
    this.run.report.problem(subjectOf('queues', this.listed), text);
  }

  private note(text: string): void {
    this.run.report.note(subjectOf('queues', this.listed), text);
  }
}

/** Why the queue's messages may have fields that this command cannot read. */
function hiddenFieldsOf({ vhost, name, auto_delete }: ListedQueue, source: Survey): string | undefined {
  const isOfMqtt5 = (binding: Item): boolean =>
    binding.vhost === vhost && binding.destination === name && MQTT5_OPTIONS in (binding.arguments ?? {});
  if (name.startsWith('mqtt-subscription-') && source.definitions.bindings?.some(isOfMqtt5))
    return orAllowLoss(
      'it is an MQTT 5 session, whose messages would lose their retain flag, payload format, expiry interval and repeated user properties',
      'Let its client fetch them from the source',
    );
  if (auto_delete && !isVersion3(source))
    return orAllowLoss(
      'reading it by AMQP 1.0 would make the source delete it, so a message of that protocol would lose fields',
      'Consume it at the source',
    );
  return undefined;
}

function inUse(consumers: number, unacked: number): LeftAtSource {
  const use = `consumers: ${consumers}, unacknowledged messages: ${unacked}`;
  return new LeftAtSource(`it is in use at the source (${use}). Stop its clients, and run this again`);
}

/** AMQP's codes for a missing permission, a missing or exclusive queue, and a delivery that timed out. */
const QUEUE_CODES = [403, 404, 405, 406];

function isAboutQueue(error: unknown): error is Error {
  if (error instanceof ApiRefusal) return error.status < 500;
  if (error instanceof Refusal) return QUEUE_CODES.includes(error.code) && error.message.includes('channel.close');
  return error instanceof LeftAtSource || error instanceof BrokerError || (error as Error).message === CANCELLED;
}
