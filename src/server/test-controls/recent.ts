import type { Message } from '../../message/message.ts';

export const MAX_KEPT = { messages: 10_000, bytes: 64 * 1024 * 1024 };

export interface WithMessage {
  readonly message: Message;
}

/** The latest items that hold a message, oldest first. */
export class Recent<Item extends WithMessage> {
  private readonly items = new Set<Item>();
  private bytes = 0;

  /** `onDeleted` is not called for `clear`. */
  constructor(private readonly onDeleted?: (item: Item) => void) {}

  get all(): Item[] {
    return [...this.items];
  }

  has(item: Item): boolean {
    return this.items.has(item);
  }

  add(item: Item): void {
    this.items.add(item);
    this.bytes += item.message.bytes.length;
    for (const oldest of this.items) {
      if (oldest === item || (this.items.size <= MAX_KEPT.messages && this.bytes <= MAX_KEPT.bytes)) break;
      this.delete(oldest);
    }
  }

  delete(item: Item): void {
    if (!this.items.delete(item)) return;
    this.bytes -= item.message.bytes.length;
    this.onDeleted?.(item);
  }

  clear(): void {
    this.items.clear();
    this.bytes = 0;
  }
}
