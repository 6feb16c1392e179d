// Moves a classic or quorum queue's messages, one window at a time:
//
// 1. Read the window by AMQP 1.0. Then take it by AMQP 0-9-1, and no message beyond it.
// 2. Store it in Leveret, with its fingerprints as `unsettled`.
// 3. Store that it is about to be acknowledged.
// 4. Acknowledge it at the source.
// 5. Store that it is settled.
//
// After an interruption between 2 and 3, the source has the window again, marked as redelivered. Between 3 and 5 it has
// all of it or none, and its count cannot prove that it has, since publishers may have added as many.
import type { Delivery } from '../delivery.ts';
import { goneFromSource } from './report.ts';
import { BATCH_MESSAGES } from './source-queue.ts';
import { Refused } from './target-queue.ts';
import type { Transfer } from './transfer.ts';
import { Unsettled } from './unsettled.ts';

export async function move(transfer: Transfer): Promise<void> {
  const { source, target, found } = transfer;
  const unsettled = new Unsettled(transfer);
  let [ready, missing] = [found, found];
  const saveSettled = (): Promise<void> => target.save(unsettled.positionAmong(ready));

  try {
    await saveSettled();
    while (ready > 0 && missing > 0) {
      const window = await storeWindow(transfer, Math.min(BATCH_MESSAGES, ready, missing), unsettled);
      if (window.stop && !(window.stop instanceof Refused)) throw window.stop;
      if (window.last) {
        await target.save({ isAcknowledging: true });
        await source.acknowledge(window.last);
      }
      ready = (await source.status()).messageCount + window.held;
      missing -= window.count;
      await saveSettled();
      if (window.stop) throw window.stop;
      if (window.count === 0) break;
    }
    if (missing > 0) transfer.problem(goneFromSource(missing));
    if (unsettled.giveUp()) await saveSettled();
  } finally {
    if (unsettled.problem) transfer.problem(unsettled.problem);
  }
}

interface Window {
  /** How many of its messages are in Leveret, and the last of those. */
  count: number;
  last: Delivery | undefined;
  /** How many were taken, but go back to the source because of the stop. */
  held: number;
  stop: Error | undefined;
}

async function storeWindow({ source, target, amqp10 }: Transfer, most: number, unsettled: Unsettled): Promise<Window> {
  const window: Window = { count: 0, last: undefined, held: 0, stop: undefined };
  const size = (await amqp10?.readWindow(most)) ?? most;
  if (size === 0) return window;
  for await (const delivered of source.take(size)) {
    await amqp10?.discardIfShifted();
    const { batch, stop } = amqp10?.complete(delivered) ?? { batch: delivered };
    // After a stop the rest is still read, since an acknowledgement would bring more messages while the consumer is there.
    let done = 0;
    if (!window.stop) {
      const whole = stop ? batch.slice(0, batch.indexOf(stop.delivery)) : batch;
      window.stop = (await target.tryStore(unsettled.toStore(whole))) ?? stop;
      if (!window.stop) done = batch.length;
      else if (window.stop instanceof Refused) done = batch.indexOf(window.stop.delivery);
      unsettled.noteDone(batch.slice(0, done));
    }
    window.count += done;
    window.held += batch.length - done;
    window.last = batch[done - 1] ?? window.last;
  }
  return window;
}
