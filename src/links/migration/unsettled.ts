// The messages that an interrupted move has stored, and whose acknowledgement may not have reached the source.
//
// If no acknowledgement was sent, and the source's count shows that it has them again, they are passed over. Otherwise a
// message with the same content may be a different one, so it is stored again unless its `message_id` says that it is
// the same.
import type { Delivery } from '../delivery.ts';
import type { Position } from './position.ts';
import { messagesIn } from './report.ts';
import { settingOf } from './survey.ts';
import type { Keyed } from './target-queue.ts';
import type { Transfer } from './transfer.ts';

export class Unsettled {
  /** The fingerprints yet to be met. They need not come first: a quorum queue puts them behind earlier returns. */
  private expected: readonly string[];
  private readonly isInDoubt: boolean;
  private readonly areDistinct: boolean;
  private doubled = 0;

  constructor({ source, target, found }: Transfer) {
    const { unsettled, others, isInDoubt = false, isAcknowledging = false } = target.position;
    // Publishers fill a queue up to its limit again, so there the same count proves nothing.
    const isFull = found >= (settingOf(source.listed, 'max-length') ?? Infinity);
    this.expected = found === 0 || (found === others && !isInDoubt) ? [] : unsettled;
    this.isInDoubt = isInDoubt || isAcknowledging || isFull || found !== others + unsettled.length;
    this.areDistinct = new Set(unsettled).size === unsettled.length;
  }

  get problem(): string | undefined {
    if (this.doubled === 0) return undefined;
    return `up to ${messagesIn(this.doubled)} may be in Leveret twice: after an interruption, they could not be told from new ones`;
  }

  /** The part of the position that lets the next run decide in the same way. */
  positionAmong(ready: number): Partial<Position> {
    const { expected } = this;
    const isInDoubt = this.isInDoubt && expected.length > 0;
    return { unsettled: expected, others: ready - expected.length, isInDoubt, isAcknowledging: false };
  }

  toStore(batch: Delivery[]): Keyed {
    const { matches } = this.match(batch);
    return batch
      .filter((delivery) => !(matches.has(delivery) && this.isSameMessage(delivery)))
      .map((delivery) => [delivery, delivery.fingerprint()]);
  }

  /** Call with the messages of a batch that are now in Leveret, whichever run has stored them. */
  noteDone(done: Delivery[]): void {
    const { matches, rest } = this.match(done);
    this.expected = rest;
    for (const delivery of matches) if (!this.isSameMessage(delivery)) this.doubled++;
  }

  /** Call when the whole queue is read. Returns whether any message was still expected. */
  giveUp(): boolean {
    const wasExpecting = this.expected.length > 0;
    this.expected = [];
    return wasExpecting;
  }

  private isSameMessage({ hasId }: Delivery): boolean {
    return !this.isInDoubt || (hasId && this.areDistinct);
  }

  /** Each expected fingerprint counts once. */
  private match(batch: Delivery[]): { matches: Set<Delivery>; rest: string[] } {
    const [matches, rest] = [new Set<Delivery>(), [...this.expected]];
    for (const delivery of batch) {
      const index = delivery.redelivered && rest.length > 0 ? rest.indexOf(delivery.fingerprint()) : -1;
      if (index === -1) continue;
      matches.add(delivery);
      rest.splice(index, 1);
    }
    return { matches, rest };
  }
}
