import type { Identity } from './event.ts';

const MAX_PLACES = 100_000;

/** Which message is where. Beyond its limit, a queue forgets its oldest for each new one. */
export class Places {
  private readonly byQueue = new Map<string, Map<number, Identity>>();
  private size = 0;

  put(queue: string, seq: number, identity: Identity): void {
    const places = this.byQueue.get(queue) ?? new Map<number, Identity>();
    if (!places.has(seq)) this.size++;
    this.byQueue.set(queue, places.set(seq, identity));
    if (this.size > MAX_PLACES) this.take(queue, places.keys().next().value as number);
  }

  take(queue: string, seq: number): Identity | undefined {
    const places = this.byQueue.get(queue);
    const identity = places?.get(seq);
    if (places?.delete(seq)) this.size--;
    if (places?.size === 0) this.byQueue.delete(queue);
    return identity;
  }

  takeAllBut(queue: string, kept: ReadonlySet<number>): Identity[] {
    const seqs = [...(this.byQueue.get(queue)?.keys() ?? [])].filter((seq) => !kept.has(seq));
    return seqs.map((seq) => this.take(queue, seq) as Identity);
  }
}
