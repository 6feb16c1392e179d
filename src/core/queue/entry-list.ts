import Denque from 'denque';
import TinyQueue from 'tinyqueue';
import type { Entry } from '../../storage/queues/entry.ts';

/** An ordered source of ready entries: a `PriorityLog` or an `EntryList`. */
export interface EntrySource {
  /** Whether the first entry might have expired, as far as is known without reading. */
  readonly needsExpiryCheck: boolean;
  /** Returns undefined while the first entry is being read from disk. */
  headOrLoad(): Entry | undefined;
  shift(): Entry;
}

interface Container {
  peek(): Entry | undefined;
  pop(): Entry | undefined;
  push(entry: Entry): void;
}

const bySeq = (a: Entry, b: Entry): number => a.seq - b.seq;

export const oldestFirst = (): Container => new TinyQueue<Entry>([], bySeq);

export function firstInFirstOut(): Container {
  const fifo = new Denque<Entry>();
  return { peek: () => fifo.peekFront(), pop: () => fifo.shift(), push: (entry) => fifo.push(entry) };
}

/** Holds entries that left their priority log, and were requeued. */
export class EntryList implements EntrySource {
  readonly needsExpiryCheck = true;
  private readonly members = new Set<Entry>();
  /** Removal is lazy: a removed entry stays here until it reaches the front, or removed entries outnumber members. */
  private container: Container;
  private removedCount = 0;

  constructor(private readonly newContainer: () => Container) {
    this.container = newContainer();
  }

  get count(): number {
    return this.members.size;
  }

  get isEmpty(): boolean {
    return this.members.size === 0;
  }

  /** In delivery order. */
  get entries(): Entry[] {
    const container = this.containerOfMembers();
    return Array.from(this.members, () => container.pop() as Entry);
  }

  /** The member that entered the queue first, which need not be the next to be delivered. */
  get oldest(): Entry | undefined {
    let oldest: Entry | undefined;
    for (const entry of this.members) if (!oldest || entry.seq < oldest.seq) oldest = entry;
    return oldest;
  }

  has(entry: Entry): boolean {
    return this.members.has(entry);
  }

  push(entry: Entry): void {
    this.members.add(entry);
    this.container.push(entry);
  }

  headOrLoad(): Entry | undefined {
    return this.container.peek();
  }

  shift(): Entry {
    const entry = this.container.pop() as Entry;
    this.members.delete(entry);
    this.dropRemoved();
    return entry;
  }

  /** Removes a member from any position. The entry must never be pushed again. */
  remove(entry: Entry): void {
    this.members.delete(entry);
    this.removedCount++;
    this.dropRemoved();
  }

  private dropRemoved(): void {
    if (this.removedCount > this.members.size) {
      this.container = this.containerOfMembers();
      this.removedCount = 0;
    }
    for (; this.removedCount > 0 && !this.has(this.container.peek() as Entry); this.removedCount--)
      this.container.pop();
  }

  private containerOfMembers(): Container {
    const container = this.newContainer();
    for (const entry of this.members) container.push(entry);
    return container;
  }
}
