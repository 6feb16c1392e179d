import { Entry } from '../../storage/queues/entry.ts';
import type { PartitionLog } from '../../storage/streams/partition-log.ts';
import type { Cursor } from './cursor.ts';

/** A delivery from a stream. The stored entry is shared by all its readers, so each gets one of these in its place. */
export class Handout extends Entry {
  constructor(
    { seq, bodyBytes }: Entry,
    readonly claim: Claim,
  ) {
    super(seq, false, undefined, bodyBytes, undefined);
  }
}

/** One group's hold on one partition. */
export class Claim<Member = unknown> {
  /** The member that its deliveries are with. */
  holder: Member | undefined = undefined;
  /** The member that is to have it. While that is another, nothing is delivered. */
  heir: Member | undefined = undefined;
  /** Deliveries that the holder has not answered, those that no longer count included. */
  outstanding = 0;
  /** What lies before this has been delivered before, as far as this run knows. */
  deliveredEnd = 0;
  /** Those that hold the group's offset back, in order of offset. */
  private readonly open = new Set<Handout>();

  constructor(
    readonly log: PartitionLog,
    readonly cursor: Cursor,
    readonly group: { onSettled(handout: Handout, isGivenUp: boolean): void },
  ) {}

  /** All before this is done with. */
  get offset(): number {
    return this.open.values().next().value?.seq ?? this.cursor.offset;
  }

  handOut(entry: Entry): Handout {
    const handout = new Handout(entry, this);
    this.open.add(handout);
    this.outstanding++;
    this.deliveredEnd = Math.max(this.deliveredEnd, entry.seq + 1);
    return handout;
  }

  /** What is given up comes again, and so does all that followed it, which keeps each key's messages in order. */
  settle(handout: Handout, isGivenUp: boolean): void {
    this.outstanding--;
    if (!this.open.delete(handout) || !isGivenUp) return;
    for (const later of this.open) if (later.seq > handout.seq) this.open.delete(later);
    this.cursor.seek(handout.seq);
  }

  /** Answers to what was delivered before this no longer move the offset. */
  jumpTo(offset: number): void {
    this.open.clear();
    this.cursor.forgetMissed();
    this.cursor.seek(offset);
  }
}
