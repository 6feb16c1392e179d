import { Counter } from '../../runtime/counter.ts';
import { newCountersByQueueType } from '../queue/queue-types.ts';

/**
 * One protocol's share of the broker's totals. AMQP 0-9-1's is worked out as the remainder, which spares it the
 * counting.
 */
export class ProtocolCounts {
  readonly counter = new Counter();
  readonly countersByQueueType = newCountersByQueueType();
}

/** A channel's counter that also adds to its protocol's. */
export class ProtocolChannelCounter extends Counter {
  constructor(
    parent: Counter,
    private readonly protocol: ProtocolCounts,
  ) {
    super(parent);
  }

  override add(count: number, amount = 1): void {
    super.add(count, amount);
    this.protocol.counter.add(count, amount);
  }
}
