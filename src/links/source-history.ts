import { type FieldTable, integerOf } from '../message/field.ts';
import { headersOf } from '../message/message.ts';
import { type LinkMessage, withoutAckTimeout } from './ends/end.ts';

/** How often a quorum queue has had the message back. It is 0 for any other queue's. */
export function returnsOf(message: LinkMessage, redelivered: boolean): number {
  return (redelivered && integerOf(headersOf(message).get('x-delivery-count'))) || 0;
}

/** What a link's earlier attempts have learnt of its source's queue. */
export class SourceHistory {
  /** Whether the source has shown itself to be a quorum queue. A remote broker tells that in no other way. */
  private hasDeliveryLimit = false;

  noteDelivery(message: LinkMessage, redelivered: boolean): void {
    this.hasDeliveryLimit ||= returnsOf(message, redelivered) > 0;
  }

  /** Only a quorum queue's consumer may ask for no timeout, so one that is refused does not ask again. */
  takeConsumerArguments(given: FieldTable): FieldTable {
    const { hasDeliveryLimit } = this;
    this.hasDeliveryLimit = false;
    return hasDeliveryLimit ? withoutAckTimeout(given) : given;
  }
}
