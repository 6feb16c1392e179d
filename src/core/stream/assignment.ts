import { Entry } from '../../storage/queues/entry.ts';
import type { PartitionLog } from '../../storage/streams/partition-log.ts';
import type { Cursor } from './cursor.ts';

/** A delivery from a stream. The stored entry is shared by all its readers, so each gets one of these in its place. */
export class StreamDelivery extends Entry {
  constructor(
    { seq, bodyBytes }: Entry,
    readonly assignment: Assignment,
  ) {
    super(seq, false, undefined, bodyBytes, undefined);
  }
}

/** One group's hold on one partition. */
export class Assignment<Member = unknown> {
  /** The member that its deliveries are with. */
  holder: Member | undefined = undefined;
  /** The member that is to have it. While that is another, nothing is delivered. */
  assignee: Member | undefined = undefined;
  /** Deliveries that the holder has not answered, those that no longer count included. */
  outstanding = 0;
  /** What lies before this has been delivered before, as far as this run knows. */
  deliveredEnd = 0;
  /** Those that hold the group's offset back, in order of offset. */
  private readonly open = new Set<StreamDelivery>();

  constructor(
    readonly log: PartitionLog,
    readonly cursor: Cursor,
    readonly group: { onSettled(delivery: StreamDelivery, isRequeued: boolean): void },
  ) {}

  /** All before this is done with. */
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

  /** What is given up comes again, and so does all that followed it, which keeps each key's messages in order. */
  settle(delivery: StreamDelivery, isRequeued: boolean): void {
    this.outstanding--;
    if (!this.open.delete(delivery) || !isRequeued) return;
    for (const later of this.open) if (later.seq > delivery.seq) this.open.delete(later);
    this.cursor.seek(delivery.seq);
  }

  /** Answers to what was delivered before this no longer move the offset. */
  jumpTo(offset: number): void {
    this.open.clear();
    this.cursor.forgetMissed();
    this.cursor.seek(offset);
  }
}
