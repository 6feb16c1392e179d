import { preconditionFailed } from '../../message/errors.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { PartitionLog } from '../../storage/streams/partition-log.ts';
import { Group, type GroupHost } from './group.ts';
import { offsetsFor, type Start } from './start.ts';
import type { Filter } from './stream-headers.ts';

const MAX_GROUPS = 1000;

/** A stream's groups: the named ones, which are stored, and an unnamed one for each other consumer. */
export class Groups {
  private readonly named = new Map<string, Group>();
  private readonly all = new Set<Group>();

  /** `subject` names the stream in errors. */
  constructor(
    private readonly host: GroupHost,
    private readonly subject: string,
  ) {
    for (const { name, offsets } of host.log.storedGroups) this.add(name).moveTo(offsets);
  }

  get stored(): Group[] {
    return [...this.named.values()];
  }

  find(name: string): Group | undefined {
    return this.named.get(name);
  }

  /** Members must use the same filter, because a message that a partition's reader skips reaches no other member. */
  checkMember(name: string, filter: Filter | undefined): void {
    this.checkRoomFor(name);
    const other = this.named.get(name)?.members[0];
    if (!other || other.filter?.identity === filter?.identity) return;
    throw preconditionFailed(
      `the members of group '${name}' of ${this.subject} have another x-stream-filter or x-stream-match-unfiltered. Use the same, or another group`,
    );
  }

  /** An existing group resumes at its offsets. A new one begins at `start`. */
  open(name: string, start: Start): Group {
    const existing = this.named.get(name);
    if (existing) return existing;
    const group = this.add(name);
    inBackground(this.host.log.storage.logger, this.move(group, start));
    return group;
  }

  /** Moves a group in one partition or in all, at most to the end. Creates the group if it is missing. */
  async reset(name: string, start: Start, partition?: number): Promise<void> {
    this.checkRoomFor(name);
    const limitOf = ({ number, next }: PartitionLog): number | undefined =>
      partition === undefined || number === partition ? next : undefined;
    await this.move(this.open(name, 'first'), start, limitOf);
  }

  /** Moves every reader past the messages that the stream has now. */
  skipToEnd(): void {
    for (const group of this.all) {
      if (group.assignments.length === 0) continue;
      group.moveTo(group.assignments.map(({ cursor, log }) => Math.max(cursor.offset, log.next)));
      group.noteProgress();
    }
  }

  /** Throws while the group has members. */
  delete(group: Group): void {
    if (group.members.length > 0) throw preconditionFailed(`the group '${group.name}' has members`);
    this.all.delete(group);
    group.unload();
    if (this.named.delete(group.name)) this.host.log.deleteGroup(group);
  }

  /** Offers newly written entries to the groups that are reading the partition. */
  offer(partition: number, entries: Entry[]): void {
    for (const { assignments } of this.all) {
      const assignment = assignments[partition];
      if (!assignment?.assignee) continue;
      assignment.cursor.offer(entries);
      this.host.wake(assignment.assignee);
    }
  }

  /** Frees the groups' memory, and writes nothing. */
  unload(): void {
    for (const group of this.all) group.unload();
    this.all.clear();
    this.named.clear();
  }

  private checkRoomFor(name: string): void {
    if (name === '' || this.named.has(name) || this.named.size < MAX_GROUPS) return;
    throw preconditionFailed(`${this.subject} has ${MAX_GROUPS} groups, which is the limit`);
  }

  private add(name: string): Group {
    const group = new Group(name, this.host);
    this.all.add(group);
    if (name !== '') this.named.set(name, group);
    return group;
  }

  /** `limitOf` returns the highest offset allowed in a partition, or undefined to leave the partition unchanged. */
  private async move(
    group: Group,
    start: Start,
    limitOf = (_: PartitionLog): number | undefined => Infinity,
  ): Promise<void> {
    const { partitions } = this.host.log;
    const found = offsetsFor(start, partitions);
    // Awaiting offsets that are known would let a message be stored before the new group that should get it.
    const offsets = Array.isArray(found) ? found : await found;
    if (!this.all.has(group)) return;
    group.moveTo(
      partitions.map((log) => {
        const limit = limitOf(log);
        return limit === undefined ? undefined : Math.min(offsets[log.number] as number, limit);
      }),
    );
    group.noteProgress();
    this.host.advance();
  }
}
