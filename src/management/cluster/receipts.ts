// A get that another node forwards must not remove its messages until that node has passed the answer on to its client.
import { randomUUID } from 'node:crypto';
import type { Clock } from '../../runtime/clock.ts';

/** Asks the forwarding node to report, under this id, whether it has sent the answer. */
export const RECEIPT_HEADER = 'x-leveret-receipt';
/** Without a report, the answer counts as not sent. */
const RECEIPT_TIMEOUT_MS = 60_000;

export const receiptPath = (id: string, outcome: string): string => `/receipts/${id}/${outcome}`;

/** The answers to other nodes whose fate this node is waiting to hear. */
export class Receipts {
  private readonly awaited = new Map<string, (wasSent: boolean) => void>();

  constructor(private readonly clock: Clock) {}

  /** Returns the id for `RECEIPT_HEADER`. The callback is called once. */
  expect(callback: (wasSent: boolean) => void): string {
    const id = randomUUID();
    const timeout = this.clock.at(this.clock.nowMs() + RECEIPT_TIMEOUT_MS, () => this.receive(id, false));
    this.awaited.set(id, (wasSent) => {
      timeout.cancel();
      callback(wasSent);
    });
    return id;
  }

  receive(id: string, wasSent: boolean): void {
    const callback = this.awaited.get(id);
    this.awaited.delete(id);
    callback?.(wasSent);
  }

  close(): void {
    for (const id of this.awaited.keys()) this.receive(id, false);
  }
}
