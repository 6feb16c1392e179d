import type { FieldTable } from '../message/field.ts';
import { headersOf } from '../message/message.ts';
import { type LinkMessage, withoutAckTimeout } from './ends/end.ts';

/** What a link's earlier attempts have learnt of its source's queue. */
export class SourceHistory {
  /** Whether the source has shown itself to be a quorum queue. A remote broker tells that in no other way. */
  private hasDeliveryLimit = false;

  noteDelivery(message: LinkMessage, redelivered: boolean): void {
    this.hasDeliveryLimit ||= redelivered && headersOf(message).has('x-delivery-count');
  }

  /** Only a quorum queue's consumer may ask for no timeout, so one that is refused does not ask again. */
  takeConsumerArguments(given: FieldTable): FieldTable {
    const { hasDeliveryLimit } = this;
    this.hasDeliveryLimit = false;
    return hasDeliveryLimit ? withoutAckTimeout(given) : given;
  }
}
