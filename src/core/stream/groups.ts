import { preconditionFailed } from '../../message/errors.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { PartitionLog } from '../../storage/streams/partition-log.ts';
import { Group, type GroupHost } from './group.ts';
import { offsetsFor, type Start } from './start.ts';
import type { Filter } from './stream-headers.ts';

const MAX_GROUPS = 1000;

/** A stream's groups: those that are stored, and one for each consumer that is on its own. */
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

  /** Members must filter alike: what the holder of a partition passes over, no other member gets. */
  checkMember(name: string, filter: Filter | undefined): void {
    this.checkRoomFor(name);
    const other = this.named.get(name)?.members[0];
    if (!other || other.filter?.identity === filter?.identity) return;
    throw preconditionFailed(
      `the members of group '${name}' of ${this.subject} have another x-stream-filter or x-stream-match-unfiltered. Use the same, or another group`,
    );
  }

  /** One that exists resumes where it stands. Any other is made, at `start`. */
  open(name: string, start: Start): Group {
    const existing = this.named.get(name);
    if (existing) return existing;
    const group = this.add(name);
    inBackground(this.host.log.storage.logger, this.move(group, start));
    return group;
  }

  /** Moves a group, which is made if it is not there, in one partition or in all. It goes no further than the end. */
  async reset(name: string, start: Start, partition?: number): Promise<void> {
    this.checkRoomFor(name);
    const limitOf = ({ number, next }: PartitionLog): number | undefined =>
      partition === undefined || number === partition ? next : undefined;
    await this.move(this.open(name, 'first'), start, limitOf);
  }

  /** For one that has no members. */
  delete(group: Group): void {
    this.all.delete(group);
    group.unload();
    if (this.named.delete(group.name)) this.host.log.deleteGroup(group);
  }

  /** Hands what was just written to those who wait for it. */
  offer(partition: number, entries: Entry[]): void {
    for (const { assignments } of this.all) {
      const assignment = assignments[partition];
      if (!assignment?.assignee) continue;
      assignment.cursor.offer(entries);
      this.host.wake(assignment.assignee);
    }
  }

  /** Lets go of their memory, and writes nothing. */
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

  /** `limitOf` gives the highest offset to go to in a partition, or undefined to stay there. */
  private async move(
    group: Group,
    start: Start,
    limitOf = (_: PartitionLog): number | undefined => Infinity,
  ): Promise<void> {
    const { partitions } = this.host.log;
    const found = offsetsFor(start, partitions);
    // At once where it can be, so that a new group is stored no later than the first message that is meant for it.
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
