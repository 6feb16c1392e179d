import { groupNameOf } from '../format/keys.ts';
import { readAll } from '../format/record.ts';
import type { BatchSource } from '../journal/dirty-sources.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import type { BodyStore } from '../queues/body-store.ts';
import { everythingOf, type Sweeper } from '../queues/sweeper.ts';
import { EMPTY_STATE, loadState, type PartitionState } from './partition-format.ts';
import { PartitionLog, type PartitionOwner } from './partition-log.ts';

/** A group's offset in each partition. */
export interface GroupPosition {
  readonly name: string;
  readonly offsets: readonly number[];
}

export function readGroups({ recordReader, keys }: StorageContext, owner: number): Promise<GroupPosition[]> {
  return recordReader.all(keys.groups(owner), (reader, key) => ({
    name: groupNameOf(key),
    offsets: readAll(reader, () => reader.longlong()),
  }));
}

type Parts = Pick<PartitionOwner, 'id' | 'storage' | 'bodies' | 'sweeper'>;

/** The stored form of one stream: its partitions, and its groups' offsets. */
export class StreamLog implements PartitionOwner, BatchSource {
  readonly id: number;
  readonly storage: StorageContext;
  readonly bodies: BodyStore;
  readonly sweeper: Sweeper;
  readonly partitions: PartitionLog[];
  name = '';
  isClosed = false;
  private readonly movedGroups = new Set<GroupPosition>();

  private constructor(
    parts: Parts,
    states: PartitionState[],
    /** The groups that were stored at start-up. */
    readonly storedGroups: GroupPosition[],
  ) {
    this.id = parts.id;
    this.storage = parts.storage;
    this.bodies = parts.bodies;
    this.sweeper = parts.sweeper;
    this.partitions = states.map((state, number) => new PartitionLog(this, number, state));
  }

  static create(parts: Parts, partitions: number): StreamLog {
    return new StreamLog(parts, new Array(partitions).fill(EMPTY_STATE), []);
  }

  /** Reads partition states and group offsets, but no messages. */
  static async recover(parts: Parts, partitions: number): Promise<StreamLog> {
    const { id, storage } = parts;
    const states = await Promise.all(Array.from({ length: partitions }, (_, number) => loadState(storage, id, number)));
    const groups = await readGroups(storage, id);
    return new StreamLog(parts, states, groups);
  }

  /** The group's offsets are read only when the next batch is cut. */
  noteMoved(group: GroupPosition): void {
    if (this.movedGroups.size === 0) this.storage.journal.markDirty(this);
    this.movedGroups.add(group);
  }

  deleteGroup(group: GroupPosition): void {
    this.movedGroups.delete(group);
    this.storage.journal.delete(this.storage.keys.group(this.id, group.name));
  }

  writeChanges(): void {
    for (const { name, offsets } of this.isClosed ? [] : this.movedGroups) {
      this.storage.journal.put(this.storage.keys.group(this.id, name), (writer) => {
        for (const offset of offsets) writer.longlong(offset);
      });
    }
    this.movedGroups.clear();
  }

  destroy(): void {
    if (!this.isClosed) this.sweeper.sweep(everythingOf(this.id));
    this.isClosed = true;
  }
}
