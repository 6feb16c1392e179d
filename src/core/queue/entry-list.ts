import Denque from 'denque';
import TinyQueue from 'tinyqueue';
import type { Entry } from '../../storage/queues/entry.ts';

/** A line of ready entries. */
export interface EntrySource {
  /** Whether the first entry could be past its deadline, as far as is known without reading. */
  readonly needsExpiryCheck: boolean;
  /** Gives nothing while the first entry is being read. */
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

/** Ready entries that have left their lane: a consumer returned them, or a scan passed over them. */
export class EntryList implements EntrySource {
  readonly needsExpiryCheck = true;
  private readonly members = new Set<Entry>();
  /** Holds every member, and also removed entries until they reach the front or outnumber the members. */
  private container: Container;
  private removedCount = 0;

  constructor(private readonly newContainer: () => Container) {
    this.container = newContainer();
  }

  get isEmpty(): boolean {
    return this.members.size === 0;
  }

  /** In the order that they will leave. */
  get entries(): Entry[] {
    const container = this.containerOfMembers();
    return Array.from(this.members, () => container.pop() as Entry);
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

  /** Takes a member out from anywhere in the line. It must never be pushed again. */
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
