export const MAX_BROKER_LOSS_BYTES = 16 * 1024 * 1024;
/** Room is made for many at a time, so that a flood pays little for each. */
export const EVICTED_SHARE = 1 / 8;

export interface LossHolder {
  /** What the budget has booked for it. Only the budget changes this. */
  bookedBytes: number;
  /** Forgets a share of its losses, and books that. */
  shrink(): void;
}

/** Keeps the records of all vhosts within one limit. The largest make room, so a flood spares other vhosts' few losses. */
export class LossBudget {
  private readonly holders = new Set<LossHolder>();
  private bytes = 0;

  book(holder: LossHolder, bytes: number): void {
    if (holder.bookedBytes === 0) this.holders.add(holder);
    holder.bookedBytes += bytes;
    this.bytes += bytes;
    if (holder.bookedBytes === 0) this.holders.delete(holder);
  }

  release(holder: LossHolder): void {
    this.book(holder, -holder.bookedBytes);
  }

  makeRoom(): void {
    if (this.bytes <= MAX_BROKER_LOSS_BYTES) return;
    while (this.bytes > (1 - EVICTED_SHARE) * MAX_BROKER_LOSS_BYTES) {
      const holders = [...this.holders];
      const largest = holders.reduce((most, { bookedBytes }) => Math.max(most, bookedBytes), 0);
      for (const holder of holders) if (2 * holder.bookedBytes > largest) holder.shrink();
    }
  }
}
