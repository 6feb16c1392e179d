import Denque from 'denque';
import { notImplemented, preconditionFailed } from '../../message/errors.ts';
import { type FieldTable, stringOf } from '../../message/field.ts';
import type { Message } from '../../message/message.ts';
import { Count } from '../../runtime/counter.ts';
import type { Task } from '../../runtime/scheduler.ts';
import type { QueueDefinition } from '../../storage/catalog/definitions.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { PartitionLog } from '../../storage/streams/partition-log.ts';
import type { StreamLog } from '../../storage/streams/stream-log.ts';
import type { Consumer } from '../queue/consumers.ts';
import type { Pending } from '../queue/delivery-loop.ts';
import type { Publisher, Size } from '../queue/length-limit.ts';
import { type ConsumerRequest, Queue, type QueueHost } from '../queue/queue.ts';
import type { BrowsedMessage } from '../queue/scan.ts';
import { Outcome } from '../queue/sink.ts';
import { requeues, type Verdict } from '../queue/verdict.ts';
import type { Assignment, StreamDelivery } from './assignment.ts';
import type { GroupHost, Member } from './group.ts';
import { Groups } from './groups.ts';
import { MissedLog } from './missed-log.ts';
import { Retention } from './retention.ts';
import { startOf } from './start.ts';
import { filterOf, partitionOf, withStreamHeaders } from './stream-headers.ts';

/** How many messages a consumer gets from one partition before the next partition has its turn. */
const BURST = 32;
/** In the scheduler's units. */
const DELIVERY_UNITS = 4;

/** A filter decodes a message's properties and sections, so its cost follows their size. */
const filteringUnits = ({ bodyOffset, sections = '' }: Message): number => (bodyOffset + sections.length) >> 5;
const BROWSE_BYTES = 256 * 1024;

const groupNameOf = (given: FieldTable): string => stringOf(given.get('x-stream-group')) ?? '';

/** A queue of one or more append-only partitions, from which reading removes nothing. */
export class Stream extends Queue implements GroupHost, Task {
  readonly groups: Groups;
  readonly subscribers = new Set<Consumer>();
  readonly activeConsumer = undefined;
  /** RabbitMQ reports no consumers for a stream. */
  readonly reportedConsumerCount = 0;
  private readonly members = new Map<Consumer, Member>();
  private readonly awake = new Denque<Member>();
  private readonly retentions: Retention[];
  private readonly missedLog: MissedLog;
  /** Deliveries name their partition only if the stream was declared with `x-partitions`. */
  private readonly isPartitioned: boolean;
  private unkeyed = 0;

  constructor(
    definition: QueueDefinition,
    subject: string,
    readonly log: StreamLog,
    host: QueueHost,
  ) {
    super(definition, subject, host);
    this.isPartitioned = definition.arguments.has('x-partitions');
    this.groups = new Groups(this, subject);
    this.missedLog = new MissedLog(subject, this.groups, host.clock, log.storage.logger);
    this.retentions = log.partitions.map((partition) => {
      const retention = new Retention(partition, this.settings, host.clock, (count) => {
        host.tap.trimmed(this.name, count);
        this.missedLog.check();
      });
      partition.onSynced = (entries) => {
        this.groups.offer(partition.number, entries);
        this.advance();
        retention.check();
      };
      return retention;
    });
  }

  /** A delivery leaves its message in the stream, so an unacknowledged one is among the ready. */
  override get messageCount(): number {
    return this.readyCount;
  }

  override get messageBytes(): number {
    return this.readyBytes;
  }

  get readyCount(): number {
    return this.log.partitions.reduce((sum, { first, next }) => sum + next - first, 0);
  }

  get readyBytes(): number {
    return this.log.partitions.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  get durable(): Size {
    return { count: this.readyCount, bytes: this.readyBytes };
  }

  override get hasWorkForConsumers(): boolean {
    const assignments = [...this.members.values()].flatMap((member) => member.assignments);
    return assignments.some(({ cursor, log }) => cursor.offset < log.next);
  }

  partition(number: number): PartitionLog {
    const partition = this.log.partitions[number];
    if (!partition)
      throw preconditionFailed(
        `${this.subject} has no partition ${number}: they go from 0 to ${this.settings.partitions - 1}`,
      );
    return partition;
  }

  publish(message: Message, nowMs: number, _publisher: Publisher | undefined, copies: number): Outcome {
    if (this.deleted) return this.dropAfterDeletion(message);
    const count = this.settings.partitions;
    this.partition(count === 1 ? 0 : (partitionOf(message, count) ?? this.unkeyed++ % count)).append(
      message,
      nowMs,
      copies,
    );
    this.counter.add(Count.publish);
    this.host.tap.trace?.routed(this.name, message, undefined);
    return Outcome.storing;
  }

  availableTo(consumer: Consumer): number {
    const member = this.members.get(consumer);
    // The group has no offsets yet, because it starts at a time that is still being looked up.
    if (member?.group.assignments.length === 0) return this.readyCount;
    const left = ({ cursor, log }: Assignment): number => Math.max(0, log.syncedEnd - cursor.offset);
    return member?.assignments.reduce((sum, assignment) => sum + left(assignment), 0) ?? 0;
  }

  checkConsumer({ prefetch, noAck, arguments: given }: ConsumerRequest): void {
    const { streamWithoutPrefetch, streamWithNoAck } = this.host.version;
    const named = (form: string): string => form.replace('%', () => this.subject);
    if (prefetch === 0)
      throw preconditionFailed(`consumer prefetch count is not set for ${named(streamWithoutPrefetch)}`);
    if (noAck) throw notImplemented(`automatic acknowledgement not supported by ${named(streamWithNoAck)}`);
    this.groups.checkMember(groupNameOf(given), filterOf(given));
  }

  addConsumer(consumer: Consumer, given: FieldTable): void {
    const group = this.groups.open(groupNameOf(given), startOf(given.get('x-stream-offset'), this.host.clock.nowMs()));
    const member = { consumer, group, filter: filterOf(given), assignments: [], turn: 0, isAwake: false };
    this.subscribers.add(consumer);
    this.members.set(consumer, member);
    group.join(member);
    this.advance();
  }

  removeConsumer(consumer: Consumer): void {
    const member = this.members.get(consumer);
    consumer.state = 'removed';
    this.subscribers.delete(consumer);
    this.members.delete(consumer);
    member?.group.leave(member);
    if (member?.group.name === '') this.groups.delete(member.group);
  }

  unblock(consumer: Consumer): void {
    const member = this.members.get(consumer);
    if (member) this.wake(member);
  }

  wake(member: Member): void {
    if (!member.isAwake) this.awake.push(member);
    member.isAwake = true;
  }

  settle(entry: Entry, verdict: Verdict): void {
    const delivery = entry as StreamDelivery;
    this.unacked.remove(delivery);
    this.log.storage.budget.entries.releaseTaken(1);
    delivery.assignment.group.onSettled(delivery, requeues(verdict));
  }

  advance(): void {
    const { scheduler } = this.log.storage;
    for (let left = this.awake.length; left > 0 && !scheduler.deferIfSpent(this); left--) {
      const member = this.awake.shift() as Member;
      member.isAwake = false;
      const { assignments } = member;
      for (let idle = 0; idle < assignments.length && member.consumer.tryReserve(); ) {
        member.turn = (member.turn + 1) % assignments.length;
        idle = this.serve(member, assignments[member.turn] as Assignment) ? 0 : idle + 1;
        if (idle > 0 || !scheduler.deferIfSpent(this)) continue;
        this.wake(member);
        return;
      }
    }
    this.noteAdvance();
  }

  resume(): void {
    this.advance();
  }

  noteUse(): void {
    for (const retention of this.retentions) retention.check();
  }

  whenUpToDate(act: () => Pending): Pending {
    return act();
  }

  get(): never {
    throw notImplemented(`basic.get not supported by stream queues ${this.subject}`);
  }

  purge(): never {
    throw notImplemented(`queue.purge not supported by stream queues ${this.subject}`);
  }

  /** Offsets go on from where they were. The messages are gone once the retentions have read their index. */
  clear(): void {
    this.groups.skipToEnd();
    for (const retention of this.retentions) retention.dropAll();
  }

  /** Yields one partition after another. */
  async *browse(skip: number): AsyncGenerator<BrowsedMessage> {
    let toSkip = skip;
    for (const partition of this.log.partitions) {
      const { first, syncedEnd } = partition;
      for await (const { seq, message } of this.read(partition, first + toSkip, syncedEnd)) {
        yield { id: seq, state: 'ready', redelivered: false, deliveryCount: 0, expiresAtMs: undefined, message };
      }
      toSkip = Math.max(0, toSkip - (syncedEnd - first));
    }
  }

  /** The messages between two offsets, as they would be delivered. */
  async *read(partition: PartitionLog, from: number, to: number): AsyncGenerator<{ seq: number; message: Message }> {
    for (let offset = from; offset < to; ) {
      const { entries, end } = await partition.read(offset, BROWSE_BYTES);
      for (const entry of entries) yield { seq: entry.seq, message: this.asDelivered(entry, partition) };
      offset = end;
    }
  }

  checkDeletion(): number {
    return 0;
  }

  delete(): void {
    this.deleted = true;
    this.stop();
    for (const consumer of [...this.subscribers]) {
      this.removeConsumer(consumer);
      consumer.onQueueDeleted();
    }
    this.log.destroy();
    this.unload();
  }

  stop(): void {
    this.isStopped = true;
    this.missedLog.stop();
    for (const retention of this.retentions) retention.stop();
  }

  unload(): void {
    this.log.isClosed = true;
    this.groups.unload();
  }

  protected onNewSettings(): void {
    for (const retention of this.retentions) retention.onNewLimits();
  }

  /** Returns whether any message was delivered or filtered out. The consumer must have room for one. */
  private serve({ consumer, group, filter }: Member, assignment: Assignment): boolean {
    const isFiltered = filter !== undefined || consumer.selector !== undefined;
    let units = 0;
    do {
      const entry = assignment.cursor.take();
      if (!entry) break;
      units += DELIVERY_UNITS + (isFiltered ? filteringUnits(entry.message as Message) : 0);
      if (
        filter?.takes(entry.message as Message) === false ||
        consumer.selector?.takes(entry.message as Message) === false
      ) {
        group.noteProgress();
        continue;
      }
      const redelivered = entry.seq < assignment.deliveredEnd;
      this.unacked.add(entry);
      this.log.storage.budget.entries.taken++;
      this.host.tap.trace?.delivered(this.name, entry.message as Message, consumer.tag, false);
      consumer.deliver(this.asDelivered(entry, assignment.log), redelivered, assignment.openDelivery(entry));
    } while (units < BURST * DELIVERY_UNITS && consumer.tryReserve());
    this.log.storage.scheduler.spend(units);
    return units > 0;
  }

  private asDelivered({ seq, message }: Entry, { number }: PartitionLog): Message {
    return withStreamHeaders(message as Message, seq, this.isPartitioned ? number : undefined);
  }
}
