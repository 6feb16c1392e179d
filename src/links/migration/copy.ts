// Copies a classic or quorum queue. AMQP cannot read without taking, so every message is held unacknowledged, and the
// source has them all back when the connection closes. A later run reads from the start, and passes over what is stored.

import type { Delivery } from '../delivery.ts';
import { MAX_PREFETCH } from '../ends/end.ts';
import { sumOf } from './position.ts';
import { goneFromSource, LeftAtSource } from './report.ts';
import type { Transfer } from './transfer.ts';

/**
 * A quorum queue takes a prefetch of 0 for 2,000, so a long queue needs one consumer after another. RabbitMQ keeps up to
 * 32 consumers in the order of their tags, and so returns their messages in order.
 */
const MAX_QUORUM_MESSAGES = 1 + 31 * MAX_PREFETCH;

export async function copy(transfer: Transfer): Promise<void> {
  const { source, target, found, deliveryLimit } = transfer;
  const earlier = target.position;
  if (earlier.total === found && deliveryLimit < Infinity)
    return transfer.note('it is as long as its earlier copy. It was not compared, since that would cost a delivery');
  const changed = new LeftAtSource(
    'it has changed at the source since it was copied. Delete it in Leveret, and run this again',
  );
  if (earlier.total > found) throw changed;
  await target.save();

  let [count, sum] = [0, 0];
  let stop: Error | undefined;
  // Reading goes on after a stop, since a quorum queue would put a part of its messages behind the others.
  for await (const batch of everyMessage(transfer)) {
    if (stop) continue;
    const keyed = batch.map((delivery) => [delivery, delivery.fingerprint()] as const);
    const known = keyed.splice(0, Math.max(0, earlier.total - count)).map(([, fingerprint]) => fingerprint);
    [count, sum] = [count + batch.length, sumOf(sum, known)];
    if (count >= earlier.total && sum !== earlier.sum) stop = changed;
    else if (keyed.length > 0) stop = await target.tryStore(keyed);
    if (stop && source.listed.type !== 'quorum') break;
  }
  if (stop) throw stop;
  if (count < found) transfer.problem(goneFromSource(found - count));
  if (deliveryLimit < Infinity)
    transfer.note(`a copy counts as a delivery, and the source drops a message after ${deliveryLimit + 1} of those`);
}

async function* everyMessage({ source, found, deliveryLimit }: Transfer): AsyncGenerator<Delivery[]> {
  if (source.listed.type !== 'quorum') return yield* source.take(found, 0);
  if (found > MAX_QUORUM_MESSAGES)
    throw new LeftAtSource(`a quorum queue of over ${MAX_QUORUM_MESSAGES} messages can be moved, but not copied`);
  let missing = found;
  if (deliveryLimit < Infinity) {
    // Returned messages come first, so the head shows whether copies have used up the deliveries of all behind it.
    yield* source.take(1);
    missing--;
    if (source.mostReturns > 0 && source.mostReturns + 1 >= deliveryLimit)
      throw new LeftAtSource(
        `its messages are near the delivery limit of ${deliveryLimit}, and a copy counts as a delivery`,
      );
  }
  for (; missing > 0; missing -= MAX_PREFETCH) yield* source.take(Math.min(missing, MAX_PREFETCH));
}
