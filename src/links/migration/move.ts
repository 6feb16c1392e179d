// Moves a classic or quorum queue's messages, one window at a time:
//
// 1. Take the window from the source, and no message beyond it.
// 2. Store it in Leveret, with its fingerprints as `unsettled`.
// 3. Acknowledge it at the source.
// 4. Store that it is settled.
//
// After an interruption between 2 and 4, the source has either all of the window again, marked as redelivered, or none.
import type { Delivery } from './delivery.ts';
import { messagesIn } from './report.ts';
import { BATCH_MESSAGES } from './source-queue.ts';
import { Refused } from './target-queue.ts';
import type { Transfer } from './transfer.ts';

export async function move(transfer: Transfer): Promise<void> {
  const { source, target, found } = transfer;
  // The fingerprints of what an earlier run stored, and this one has yet to meet. They need not come first, since a
  // quorum queue puts a returned message behind those that were returned before.
  let expected = storedButStillAtSource(transfer);
  let [ready, missing] = [found, found];
  const saveSettled = async (): Promise<void> => {
    target.position = { ...target.position, unsettled: expected, others: ready - expected.length };
    await target.save();
  };

  await saveSettled();
  while (ready > 0 && missing > 0) {
    const window = await storeWindow(transfer, Math.min(BATCH_MESSAGES, ready, missing), expected);
    if (window.last) await source.acknowledge(window.last);
    expected = window.expected;
    ready = (await source.status()).messageCount + window.held;
    missing -= window.count;
    await saveSettled();
    if (window.refused) throw window.refused;
    if (window.count === 0) break;
  }
  if (missing > 0) transfer.problem(`${messagesIn(missing)} expired at the source, or went to another consumer`);
  if (expected.length === 0) return;
  expected = [];
  await saveSettled();
}

interface Window {
  /** How many of its messages are in Leveret, and the last of those. */
  count: number;
  last: Delivery | undefined;
  expected: readonly string[];
  /** How many were taken, but go back to the source because of a refusal. */
  held: number;
  refused: Refused | undefined;
}

async function storeWindow({ source, target }: Transfer, size: number, expected: readonly string[]): Promise<Window> {
  const window: Window = { count: 0, last: undefined, expected, held: 0, refused: undefined };
  for await (const batch of source.take(size)) {
    // After a refusal the rest is only read, since an acknowledgement would bring more while the consumer is there.
    let done = 0;
    if (!window.refused) {
      const { fresh } = recognise(batch, window.expected);
      window.refused = await target.store(fresh).then(() => undefined, onlyRefused);
      done = window.refused ? batch.indexOf(window.refused.delivery) : batch.length;
      if (window.expected.length > 0) window.expected = recognise(batch.slice(0, done), window.expected).rest;
    }
    window.count += done;
    window.held += batch.length - done;
    window.last = batch[done - 1] ?? window.last;
  }
  return window;
}

function onlyRefused(error: unknown): Refused {
  if (error instanceof Refused) return error;
  throw error;
}

/** Separates the messages that are stored already from the fresh ones. Each expected fingerprint counts once. */
function recognise(batch: Delivery[], expected: readonly string[]): { fresh: [Delivery, string][]; rest: string[] } {
  const rest = [...expected];
  const fresh: [Delivery, string][] = [];
  for (const delivery of batch) {
    const fingerprint = delivery.fingerprint();
    const index = delivery.redelivered ? rest.indexOf(fingerprint) : -1;
    if (index === -1) fresh.push([delivery, fingerprint]);
    else rest.splice(index, 1);
  }
  return { fresh, rest };
}

/** Decides whether the last acknowledgement of an interrupted run reached the source. */
function storedButStillAtSource({ target, found, problem }: Transfer): readonly string[] {
  const { unsettled, others } = target.position;
  if (found === others || found === 0) return [];
  if (found === others + unsettled.length) return unsettled;
  // The queue has changed meanwhile, so only the messages' content can tell. If they repeat, a match proves nothing.
  if (new Set(unsettled).size === unsettled.length) return unsettled;
  problem(
    `up to ${messagesIn(unsettled.length)} may be in Leveret twice: the source changed during an interruption, ` +
      'and some messages are alike in every byte',
  );
  return [];
}
