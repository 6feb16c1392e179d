import { addressOf, exchangeNamed } from '../../message/addresses.ts';
import type { Loss, LossGroup } from './loss.ts';
import type { LossReason } from './loss-reason.ts';

export const timeOf = (ms: number): string => new Date(ms).toISOString();

export const placeOf = ({ place, name }: LossGroup): string =>
  place === 'queue' ? `queue '${name}'` : exchangeNamed(name);

/** Each is followed by the queue. */
export const DEATH_WORDS: Partial<Record<LossReason, string>> = {
  expired: 'Expired in',
  overflowed: 'Pushed out by the length limit of',
  rejected: 'Rejected from',
  'delivery-limit': 'Came back more often than the delivery limit of',
};

/** What happened, in words that fit one message or many. It has no time and no full stop. */
export function describeLoss(group: LossGroup, loss: Loss): string {
  const { exchange = '', routingKey = '', deadLetterRoute: route } = loss;
  const place = placeOf(group);
  const published = `Published to ${addressOf({ exchange, routingKey })}`;
  const noRoute = exchange === '' ? 'there is no such queue' : 'no binding led to a queue';
  const dropped = `${DEATH_WORDS[group.reason]} ${place}, and dropped`;
  switch (loss.cause) {
    case 'no-route':
      return `${published}, and dropped: ${noRoute}`;
    case 'returned':
      return `${published}, and returned to its publisher: ${noRoute}`;
    case 'no-route-after-delay':
      return `${published}, and dropped after its delay: no binding led to a queue`;
    case 'requester-gone':
      return 'Published as a direct reply, and dropped: the requester had gone';
    case 'requester-not-reading':
      return 'Published as a direct reply, and dropped: the requester was not reading its replies';
    case 'publish-error':
      return `${published}, and refused: ${loss.error}`;
    case 'injected-nack':
      return `${published}, and nacked because a test asked for that`;
    case 'queue-full':
      return `Refused by ${place}, which was full`;
    case 'no-dead-letter-exchange':
      return `${dropped}: the queue has no dead-letter exchange`;
    case 'dead-letter-exchange-missing':
      return `${dropped}: the dead-letter exchange '${route?.exchange}' does not exist`;
    case 'dead-letter-unroutable':
      return `${dropped}: its dead letter reached no queue from ${addressOf({ exchange: route?.exchange ?? '', routingKey: route?.routingKey ?? routingKey })}`;
    case 'died-there-before':
      return `Dead-lettered to ${place}, and dropped: it had died there before, and would go round for ever`;
    case 'too-many-copies':
      return `Dead-lettered from ${place}, and dropped: its copies kept multiplying`;
    case 'purged':
      return `Purged from ${place}`;
    case 'deleted-by-job':
      return `Deleted from ${place} by a job. The audit log says whose`;
    case 'queue-deleted':
      return `Deleted with ${place}`;
    case 'exchange-deleted':
      return `Deleted with ${place}, before the delay was over`;
    case 'retention':
      return `Removed from stream '${group.name}' by its limit of age or size`;
    case 'retries-ended':
      return `Dropped while waiting in ${place} to be dead-lettered: the queue no longer retries its dead letters`;
  }
}
