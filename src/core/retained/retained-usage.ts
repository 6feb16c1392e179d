import type { Message } from '../../message/message.ts';
import { encodedSize } from '../../storage/format/message-format.ts';

export const expiryOf = ({ arrivedAtMs, ttlMs = Infinity }: Message): number => arrivedAtMs + ttlMs;

/** The size and the expiry of each topic's retained message. A topic takes about 100 bytes of memory. */
export class RetainedUsage {
  /** For one vhost. RabbitMQ's store on disk holds 2 GB too. */
  readonly limits = { topics: 1_000_000, bytes: 2 * 1024 ** 3 };
  private bytes = 0;
  private readonly sizes = new Map<string, number>();
  private readonly expiries = new Map<string, number>();
  private expiryCursor = this.expiries.entries();

  /** A message that is no larger than the one it replaces always fits. */
  hasRoomFor(message: Message): boolean {
    const earlier = this.sizes.get(message.routingKey);
    if (earlier === undefined && this.sizes.size >= this.limits.topics) return false;
    const growth = encodedSize(message) - (earlier ?? 0);
    return growth <= 0 || this.bytes + growth <= this.limits.bytes;
  }

  set(message: Message): void {
    const { routingKey } = message;
    const size = encodedSize(message);
    this.bytes += size - (this.sizes.get(routingKey) ?? 0);
    this.sizes.set(routingKey, size);
    if (message.ttlMs === undefined) this.expiries.delete(routingKey);
    else this.expiries.set(routingKey, expiryOf(message));
  }

  delete(routingKey: string): void {
    this.bytes -= this.sizes.get(routingKey) ?? 0;
    this.sizes.delete(routingKey);
    this.expiries.delete(routingKey);
  }

  /** Each call looks at the next topic that has an expiry, in a circle, and returns it if it has expired. */
  pollExpired(nowMs: number): string | undefined {
    if (this.expiries.size === 0) return undefined;
    const { done, value } = this.expiryCursor.next();
    if (done) this.expiryCursor = this.expiries.entries();
    return value && value[1] <= nowMs ? value[0] : undefined;
  }
}
