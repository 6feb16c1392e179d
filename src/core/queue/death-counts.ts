import type { DeathReason } from '../../message/deaths.ts';
import type { CountName } from '../../runtime/counter.ts';

/** What becomes of a message that dies, in the words of RabbitMQ's metrics. With `disabled` it is dropped. */
export type DeadLetterStrategy = 'disabled' | 'at_most_once' | 'at_least_once';

export const DEATH_COUNTS: Record<DeadLetterStrategy, Record<DeathReason, CountName>> = {
  disabled: {
    rejected: 'rejected_dropped',
    expired: 'expired_dropped',
    maxlen: 'maxlen_dropped',
    delivery_limit: 'delivery_limit_dropped',
  },
  at_most_once: { rejected: 'rejected', expired: 'expired', maxlen: 'maxlen', delivery_limit: 'delivery_limit' },
  at_least_once: {
    rejected: 'rejected_kept',
    expired: 'expired_kept',
    maxlen: 'maxlen_kept',
    delivery_limit: 'delivery_limit_kept',
  },
};
