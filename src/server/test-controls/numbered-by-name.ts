interface Numbered<Item> {
  readonly name: string;
  readonly number: number;
  readonly item: Item;
}

/** Groups items by a name, and numbers them from 1 as they come, so that a reader can go on from where it was. */
export class NumberedByName<Item> {
  private readonly groups = new Map<string, Numbered<Item>[]>();
  private readonly byItem = new Map<Item, Numbered<Item>>();
  private lastNumber = 0;

  has(name: string): boolean {
    return this.groups.has(name);
  }

  of(name: string): Item[] {
    return this.groups.get(name)?.map(({ item }) => item) ?? [];
  }

  /** The group's first item with a higher number. */
  after(name: string, number: number): Numbered<Item> | undefined {
    const group = this.groups.get(name);
    return group?.[indexAfter(group, number)];
  }

  add(name: string, item: Item): void {
    const numbered = { name, number: ++this.lastNumber, item };
    this.byItem.set(item, numbered);
    const group = this.groups.get(name);
    if (group) group.push(numbered);
    else this.groups.set(name, [numbered]);
  }

  delete(item: Item): void {
    const numbered = this.byItem.get(item);
    const group = numbered && this.groups.get(numbered.name);
    if (!group) return;
    this.byItem.delete(item);
    // The oldest goes most often, and `shift` copies nothing.
    if (group[0] === numbered) group.shift();
    else group.splice(indexAfter(group, numbered.number) - 1, 1);
    if (group.length === 0) this.groups.delete(numbered.name);
  }

  clear(): void {
    this.groups.clear();
    this.byItem.clear();
  }
}

function indexAfter(group: Numbered<unknown>[], number: number): number {
  let [low, high] = [0, group.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((group[middle] as Numbered<unknown>).number > number) high = middle;
    else low = middle + 1;
  }
  return low;
}
