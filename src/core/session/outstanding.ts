export interface Tagged {
  readonly tag: number;
  /** Whether it has been taken out, and only waits to be compacted away. */
  taken: boolean;
}

const MIN_TO_COMPACT = 256;

/** Deliveries in order of tag. Clients mostly answer in that order, which here costs neither a hash nor a search. */
export class Outstanding<Item extends Tagged> {
  /** Includes taken items, until there are enough of them to compact. */
  private items: Item[] = [];
  /** Every item before this index is taken. */
  private head = 0;
  private takenCount = 0;

  get size(): number {
    return this.items.length - this.takenCount;
  }

  get all(): Item[] {
    return this.items.slice(this.head).filter((item) => !item.taken);
  }

  /** Its tag must be the highest yet. */
  add(item: Item): void {
    this.items.push(item);
  }

  /** Takes the item with this tag, and with `andEarlier` all before it. Returns undefined for an unknown tag. */
  take(tag: number, andEarlier: boolean): Item[] | undefined {
    const index = this.indexOf(tag);
    const item = this.items[index];
    if (item?.tag !== tag || item.taken) return undefined;
    if (andEarlier) return this.takeBefore(index + 1);
    item.taken = true;
    this.noteTaken(1);
    return [item];
  }

  /** Takes every item whose tag is at most this one. */
  takeUpTo(tag: number): Item[] {
    return this.takeBefore(this.indexOf(tag + 1));
  }

  /** Takes the items from one tag to another, both included. The range may have gaps. */
  takeBetween(firstTag: number, lastTag: number): Item[] {
    const taken: Item[] = [];
    for (let index = this.indexOf(firstTag); index < this.items.length; index++) {
      const item = this.items[index] as Item;
      if (item.tag > lastTag) break;
      if (!item.taken) taken.push(item);
      item.taken = true;
    }
    this.noteTaken(taken.length);
    return taken;
  }

  takeAll(): Item[] {
    return this.takeBefore(this.items.length);
  }

  putBack(returned: Item[]): void {
    if (returned.length === 0) return;
    this.compact();
    for (const item of returned) item.taken = false;
    this.items = this.items.concat(returned).sort((a, b) => a.tag - b.tag);
  }

  private takeBefore(end: number): Item[] {
    const taken: Item[] = [];
    for (; this.head < end; this.head++) {
      const item = this.items[this.head] as Item;
      if (!item.taken) taken.push(item);
      item.taken = true;
    }
    this.noteTaken(taken.length);
    return taken;
  }

  private noteTaken(count: number): void {
    this.takenCount += count;
    while (this.items[this.head]?.taken) this.head++;
    if (this.takenCount >= MIN_TO_COMPACT && 2 * this.takenCount >= this.items.length) this.compact();
  }

  private compact(): void {
    this.items = this.all;
    this.head = this.takenCount = 0;
  }

  /** The index of the first item whose tag is at least this one. */
  private indexOf(tag: number): number {
    let low = this.head;
    let high = this.items.length;
    if (this.items[low]?.tag === tag) return low;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.items[middle] as Item).tag < tag) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
