/** The counters, under the names that the management API gives them, if it shows them. */
const NAMES = [
  'publish',
  'publish_in',
  'publish_out',
  'publish_to_confirm',
  'confirm',
  'return_unroutable',
  'drop_unroutable',
  'deliver',
  'deliver_no_ack',
  'get',
  'get_no_ack',
  'get_empty',
  'redeliver',
  'ack',
  'rejected',
  'expired',
  'maxlen',
  'delivery_limit',
  // Deaths in a queue with no dead-letter exchange, and in one that keeps its dead letters until they are accepted.
  'rejected_dropped',
  'expired_dropped',
  'maxlen_dropped',
  'delivery_limit_dropped',
  'rejected_kept',
  'expired_kept',
  'maxlen_kept',
  'delivery_limit_kept',
  'dead_letter_confirmed',
  'recv_oct',
  'send_oct',
  'connection_created',
  'connection_closed',
  'channel_created',
  'channel_closed',
  'queue_declared',
  'queue_created',
  'queue_deleted',
] as const;

export type CountName = (typeof NAMES)[number];

/** Counters are addressed by index, which keeps the cost per message negligible. */
export const Count = Object.fromEntries(NAMES.map((name, index) => [name, index])) as Record<CountName, number>;

/** The running totals of one object. They are also added to the parent's totals, which outlive the object. */
export class Counter {
  readonly totals: number[] = NAMES.map(() => 0);

  constructor(private readonly parent?: Counter) {}

  add(count: number, amount = 1): void {
    for (let counter: Counter | undefined = this; counter; counter = counter.parent) {
      counter.totals[count] = (counter.totals[count] as number) + amount;
    }
  }

  total(name: CountName): number {
    return this.totals[Count[name]] as number;
  }
}
