import { Entry } from '../../storage/queues/entry.ts';
import type { PartitionLog } from '../../storage/streams/partition-log.ts';
import type { Cursor } from './cursor.ts';

/** One delivery from a stream. All readers share the stored entry, so each delivery needs an entry of its own. */
export class StreamDelivery extends Entry {
  constructor(
    { seq, bodyBytes }: Entry,
    readonly assignment: Assignment,
  ) {
    super(seq, false, undefined, bodyBytes, undefined);
  }
}

/** A group's position in one partition, and the member that reads it. */
export class Assignment<Member = unknown> {
  /** The member that holds the unsettled deliveries. */
  holder: Member | undefined = undefined;
  /** The member that should read the partition. Nothing is delivered while it differs from `holder`. */
  assignee: Member | undefined = undefined;
  /** How many deliveries the holder has not settled, including those that no longer affect the offset. */
  outstanding = 0;
  /** Offsets before this have been delivered since the broker started. */
  deliveredEnd = 0;
  /** The deliveries that hold the group's offset back, in order of offset. */
  private readonly open = new Set<StreamDelivery>();

  constructor(
    readonly log: PartitionLog,
    readonly cursor: Cursor,
    readonly group: { onSettled(delivery: StreamDelivery, isRequeued: boolean): void },
  ) {}

  /** Every message before this offset is settled. */
  get offset(): number {
    return this.open.values().next().value?.seq ?? this.cursor.offset;
  }

  openDelivery(entry: Entry): StreamDelivery {
    const delivery = new StreamDelivery(entry, this);
    this.open.add(delivery);
    this.outstanding++;
    this.deliveredEnd = Math.max(this.deliveredEnd, entry.seq + 1);
    return delivery;
  }

  /** A requeued message is redelivered with all that followed it, which keeps each key's messages in order. */
  settle(delivery: StreamDelivery, isRequeued: boolean): void {
    this.outstanding--;
    if (!this.open.delete(delivery) || !isRequeued) return;
    for (const later of this.open) if (later.seq > delivery.seq) this.open.delete(later);
    this.cursor.seek(delivery.seq);
  }

  /** Settling a delivery from before the jump no longer moves the offset. */
  jumpTo(offset: number): void {
    this.open.clear();
    this.cursor.forgetMissed();
    this.cursor.seek(offset);
  }
}
