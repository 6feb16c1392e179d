import type { Reader } from '../../message/reader.ts';
import type { ClientConnection, Listener } from '../../protocols/amqp091/client/connection.ts';
import type { PublishRing } from './publish-ring.ts';

/** Publishes numbered messages, and counts their confirms. */
export class Publisher implements Listener {
  published = 0;
  /** How many messages come before the first unconfirmed one. */
  confirmed = 0;
  private readonly confirmedEarly = new Set<number>();

  constructor(
    readonly connection: ClientConnection,
    private readonly ring: PublishRing,
    readonly afterRead: () => void,
  ) {
    connection.listener = this;
  }

  publishUpTo(total: number): void {
    while (this.published < total) {
      const count = Math.min(total - this.published, this.ring.contiguousFrom(this.published));
      this.connection.write(this.ring.take(this.published, count));
      this.published += count;
    }
  }

  onConfirm(payload: Reader): void {
    const tag = payload.longlong();
    const multiple = (payload.octet() & 1) !== 0;
    const { confirmedEarly } = this;
    if (tag > this.published) throw new Error(`publish ${tag} was confirmed, but only ${this.published} were made`);
    if (tag <= this.confirmed) throw new Error(`publish ${tag} was confirmed twice`);
    if (multiple || tag === this.confirmed + 1) this.confirmed = tag;
    else confirmedEarly.add(tag);
    if (confirmedEarly.size === 0) return;
    if (multiple) for (const early of confirmedEarly) if (early <= tag) confirmedEarly.delete(early);
    while (confirmedEarly.delete(this.confirmed + 1)) this.confirmed++;
  }
}
