// Copies a stream by offset. Reading takes nothing from it.
import { type Field, field, tableOf } from '../../message/field.ts';
import { type Delivery, OFFSET_HEADER } from '../delivery.ts';
import { LeftAtSource } from './report.ts';
import { BATCH_MESSAGES } from './source-queue.ts';
import type { Keyed } from './target-queue.ts';
import type { Transfer } from './transfer.ts';

const PREFETCH = 2 * BATCH_MESSAGES;

/** Watches for the first message that a consumer gets from a place such as `last`. */
class Marker {
  offset: number | undefined;
  /** Resolves at that message, or when the source has gone quiet without one. */
  readonly settled: Promise<void>;

  private constructor(reading: Promise<Delivery[]>) {
    this.settled = reading.then(([first]) => {
      this.offset = first?.offset;
    });
    // Closing the connection ends the wait, and by then nobody is interested.
    this.settled.catch(() => {});
  }

  static async at(place: 'first' | 'last' | 'next', { openSource, found }: Transfer): Promise<Marker> {
    const source = await openSource();
    await source.consume(1, from(field.string(place)));
    if (place === 'next') return new Marker(source.nextBatch(1, async () => false, Infinity));
    // A stream that is known to have messages is only slow, however quiet it is.
    return new Marker(source.nextBatch(1, async () => found === 0));
  }
}

const from = (place: Field) => tableOf({ [OFFSET_HEADER]: place });

/**
 * AMQP does not say where a stream ends, and RabbitMQ's count of it lags. If a message is published meanwhile, the copy
 * ends before that. Otherwise it ends when it has reached the batch that was written last, and nothing more comes.
 */
export async function copyStream(transfer: Transfer): Promise<void> {
  const { source, target, amqp10 } = transfer;
  const [later, last] = [await Marker.at('next', transfer), await Marker.at('last', transfer)];
  const isResumed = target.position.total > 0;
  if (isResumed) await checkSameStream(transfer, last);
  const gaps = new Gaps(isResumed ? target.position.next : undefined);
  const isOver = async (): Promise<boolean> => {
    await last.settled;
    return last.offset === undefined || target.position.next > last.offset;
  };

  let isShifted = false;
  await source.consume(PREFETCH, from(isResumed ? field.long(target.position.next) : field.string('first')));
  while (target.position.next < (later.offset ?? Infinity)) {
    const batch = await source.nextBatch(BATCH_MESSAGES, isOver);
    const newest = batch.at(-1);
    if (!newest) break;
    gaps.add(batch);
    source.grantCredit(newest);
    await amqp10?.readAgain(batch);
    const { batch: whole, stop } = amqp10?.complete(batch) ?? { batch };
    for (const run of consecutiveRuns(batch, whole, stop?.delivery)) {
      await target.store(run);
      if (target.shift !== 0 && !isShifted)
        transfer.note(`it had other messages in Leveret, so its offsets there are higher by ${target.shift}`);
      isShifted ||= target.shift !== 0;
    }
    if (stop) throw stop;
  }
  if (later.offset !== undefined)
    transfer.problem('it is still being published to. Run this again once that has stopped');
  await reportGaps(transfer, gaps);
}

/** Leveret takes one offset for each request, so a gap starts a new one. Keys come from `batch`, and messages from `whole`. */
function consecutiveRuns(batch: Delivery[], whole: Delivery[], stop: Delivery | undefined): Keyed[] {
  const runs: Keyed[number][][] = [];
  for (const [index, delivery] of batch.entries()) {
    if (delivery === stop) break;
    if (batch[index - 1]?.offset !== delivery.offset - 1) runs.push([]);
    runs.at(-1)?.push([whole[index] as Delivery, `${delivery.offset}:${delivery.fingerprint()}`]);
  }
  return runs;
}

/** A stream that was deleted and declared again counts its offsets anew, so going on would pass over its messages. */
async function checkSameStream({ openSource, target }: Transfer, last: Marker): Promise<void> {
  const { next, newest } = target.position;
  await last.settled;
  const { offset: lastBatch } = last;
  if (lastBatch === undefined) return;
  const source = await openSource();
  await source.consume(1, from(field.long(next - 1)));
  const [first] = await source.nextBatch(1, async () => lastBatch < next - 1);
  // If retention has dropped the message, there is nothing to compare.
  if (first && (first.offset >= next || first.fingerprint() === newest)) return;
  throw new LeftAtSource(
    'the source no longer has the stream that was copied, but another of its name. Delete it in Leveret, and run this again',
  );
}

/** The offsets that the source passed over. */
class Gaps {
  count = 0;
  firstOffset = Infinity;

  constructor(private next: number | undefined) {}

  add(batch: Delivery[]): void {
    for (const { offset } of batch) {
      const expected = this.next ?? offset;
      if (offset > expected) this.firstOffset = Math.min(this.firstOffset, expected);
      this.count += offset - expected;
      this.next = offset + 1;
    }
  }
}

/** RabbitMQ also spends offsets on its own records, so a gap is a loss only if retention has reached it. */
async function reportGaps(transfer: Transfer, { count, firstOffset }: Gaps): Promise<void> {
  if (count === 0) return;
  const oldest = await Marker.at('first', transfer);
  await oldest.settled;
  if ((oldest.offset ?? Infinity) > firstOffset)
    transfer.problem(`the source's retention dropped up to ${count} of its messages before they were read`);
}
