import type { GroupPosition, StreamLog } from '../../storage/streams/stream-log.ts';
import type { Consumer } from '../queue/consumers.ts';
import { Assignment, type StreamDelivery } from './assignment.ts';
import { Cursor } from './cursor.ts';
import type { Filter } from './stream-headers.ts';

export interface Member {
  readonly consumer: Consumer;
  readonly group: Group;
  readonly filter: Filter | undefined;
  /** The partitions that the member may read now. */
  assignments: Assignment<Member>[];
  /** The index of the assignment that was served last. */
  turn: number;
  /** Whether the stream will try to serve the member when it next advances. */
  isAwake: boolean;
}

export interface GroupHost {
  readonly log: StreamLog;
  wake(member: Member): void;
  advance(): void;
}

/**
 * Consumers that share a stream's partitions, with one reader per partition. A consumer without `x-stream-group` gets
 * an unnamed group of its own.
 */
export class Group implements GroupPosition {
  /** Oldest first. Members beyond the number of partitions stand by. */
  readonly members: Member[] = [];
  /** Empty until the group's start offsets are known. */
  assignments: Assignment<Member>[] = [];

  /** A group with an empty name is not stored. */
  constructor(
    readonly name: string,
    private readonly host: GroupHost,
  ) {}

  get offsets(): number[] {
    return this.assignments.map((assignment) => assignment.offset);
  }

  /** How many messages retention dropped before the group read them, since start-up or the last reset. */
  get missed(): number {
    return this.assignments.reduce((sum, { cursor }) => sum + cursor.missed, 0);
  }

  /** Sets the offset in each partition. An undefined offset leaves its partition unchanged. */
  moveTo(offsets: readonly (number | undefined)[]): void {
    if (this.assignments.length === 0) this.assignments = this.newAssignments();
    for (const [number, assignment] of this.assignments.entries()) {
      const offset = offsets[number];
      if (offset !== undefined) assignment.jumpTo(offset);
    }
    this.rebalance();
  }

  join(member: Member): void {
    this.members.push(member);
    this.rebalance();
  }

  leave(member: Member): void {
    this.members.splice(this.members.indexOf(member), 1);
    member.assignments = [];
    this.rebalance();
  }

  noteProgress(): void {
    if (this.name !== '' && this.assignments.length > 0) this.host.log.noteMoved(this);
  }

  onSettled(delivery: StreamDelivery, isRequeued: boolean): void {
    const { assignment } = delivery;
    // As in RabbitMQ, settling outside a named group only restores credit.
    assignment.settle(delivery, isRequeued && this.name !== '');
    this.noteProgress();
    if (assignment.holder !== assignment.assignee) this.handOver();
  }

  /** Frees the group's memory. The group is not stored again. */
  unload(): void {
    for (const assignment of this.assignments) assignment.jumpTo(0);
    this.assignments = [];
  }

  /** Distributes the partitions evenly, and moves as few as possible. */
  private rebalance(): void {
    const { assignments } = this;
    const active = this.members.slice(0, assignments.length);
    const vacancies = new Map(
      active.map((member, place) => [member, Math.ceil((assignments.length - place) / active.length)]),
    );
    const fills = (member: Member | undefined): boolean => {
      const left = (member && vacancies.get(member)) ?? 0;
      if (member && left > 0) vacancies.set(member, left - 1);
      return left > 0;
    };
    for (const assignment of assignments.filter(({ assignee }) => !fills(assignee)))
      assignment.assignee = active.find(fills);
    this.handOver();
  }

  /** A partition moves only once all its deliveries are settled or requeued. */
  private handOver(): void {
    for (const member of this.members) member.assignments = [];
    for (const assignment of this.assignments) {
      if (assignment.outstanding === 0) assignment.holder = assignment.assignee;
      if (!assignment.assignee) assignment.cursor.evict();
      else if (assignment.holder === assignment.assignee) assignment.assignee.assignments.push(assignment);
    }
    for (const member of this.members) this.host.wake(member);
  }

  private newAssignments(): Assignment<Member>[] {
    const { partitions, storage } = this.host.log;
    const pageBytes = Math.ceil(storage.budget.limits.pageBytes / Math.max(2, partitions.length));
    return partitions.map((log) => {
      const cursor = new Cursor(log, 0, storage.budget, pageBytes, () => {
        if (assignment.holder) this.host.wake(assignment.holder);
        this.host.advance();
      });
      const assignment: Assignment<Member> = new Assignment(log, cursor, this);
      return assignment;
    });
  }
}
