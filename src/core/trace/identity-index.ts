import type { Identity } from './event.ts';

const MAX_POSITIONS = 100_000;

/** Maps a queue and sequence number to a traced message. At the limit, each new entry evicts its queue's oldest. */
export class IdentityIndex {
  private readonly byQueue = new Map<string, Map<number, Identity>>();
  private size = 0;

  put(queue: string, seq: number, identity: Identity): void {
    const byPosition = this.byQueue.get(queue) ?? new Map<number, Identity>();
    if (!byPosition.has(seq)) this.size++;
    this.byQueue.set(queue, byPosition.set(seq, identity));
    if (this.size > MAX_POSITIONS) this.take(queue, byPosition.keys().next().value as number);
  }

  take(queue: string, seq: number): Identity | undefined {
    const byPosition = this.byQueue.get(queue);
    const identity = byPosition?.get(seq);
    if (byPosition?.delete(seq)) this.size--;
    if (byPosition?.size === 0) this.byQueue.delete(queue);
    return identity;
  }

  takeAllBut(queue: string, kept: ReadonlySet<number>): Identity[] {
    const seqs = [...(this.byQueue.get(queue)?.keys() ?? [])].filter((seq) => !kept.has(seq));
    return seqs.map((seq) => this.take(queue, seq) as Identity);
  }
}
