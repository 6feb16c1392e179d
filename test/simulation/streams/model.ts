import assert from 'node:assert/strict';
import { copyOf } from '../scenario.ts';

/** A message as a group member received it. Ids rise in the order of publishing. */
export interface Reading {
  readonly partition: number;
  readonly offset: number;
  readonly id: number;
  readonly key: string;
}

export interface Reader {
  readonly group: string;
  /** The unsettled deliveries, by delivery tag. */
  readonly held: Map<number, Reading>;
}

/** Tracks the guarantees that a partitioned stream gives its groups. */
export class StreamModel {
  readonly confirmed = new Set<number>();
  readonly readers = new Set<Reader>();
  private readonly idAt = new Map<string, number>();
  private readonly partitionOfKey = new Map<string, number>();
  /** The finished messages, keyed both as `group/partition/offset` and as `group/id`. */
  private readonly done = new Set<string>();

  /** A copy that has no readers. */
  fork(): StreamModel {
    return copyOf(Object.assign(new StreamModel(), this, { readers: new Set() }));
  }

  finish(group: string, { partition, offset, id }: Reading): void {
    this.done.add(`${group}/${partition}/${offset}`).add(`${group}/${id}`);
  }

  checkAllReached(group: string): void {
    for (const id of this.confirmed) assert(this.done.has(`${group}/${id}`), `${group} never got message ${id}`);
  }

  deliver(reader: Reader, reading: Reading): void {
    const { partition, offset, id, key } = reading;
    const place = `${partition}/${offset}`;
    assert.equal(this.idAt.get(place) ?? id, id, `offset ${place} changed its meaning`);
    this.idAt.set(place, id);
    assert((this.idAt.get(`${partition}/${offset - 1}`) ?? 0) < id, `message ${id} was overtaken`);
    assert.equal(this.partitionOfKey.get(key) ?? partition, partition, `the key ${key} changed its partition`);
    this.partitionOfKey.set(key, partition);

    const heldBy = ({ held }: Reader) => [...held.values()].filter((other) => other.partition === partition);
    for (const other of this.readers) {
      const isRival = other !== reader && other.group === reader.group;
      assert(!isRival || heldBy(other).length === 0, `partition ${partition} is with two members`);
    }
    const inHand = new Set(heldBy(reader).map((other) => other.offset));
    for (let before = 0; before < offset; before++) {
      const isDone = this.done.has(`${reader.group}/${partition}/${before}`);
      assert(isDone || inHand.has(before), `${reader.group} passed over ${partition}/${before}`);
    }
  }
}
