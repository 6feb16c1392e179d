import type { GroupPosition, StreamLog } from '../../storage/streams/stream-log.ts';
import type { Consumer } from '../queue/consumers.ts';
import { Claim, type Handout } from './claim.ts';
import { Cursor } from './cursor.ts';
import type { Filter } from './stream-headers.ts';

export interface Member {
  readonly consumer: Consumer;
  readonly group: Group;
  readonly filter: Filter | undefined;
  /** Those that it may take messages from. */
  claims: Claim<Member>[];
  /** Which of them is next. */
  turn: number;
  /** Whether the stream is to look at it when it next advances. */
  isAwake: boolean;
}

export interface GroupHost {
  readonly log: StreamLog;
  wake(member: Member): void;
  advance(): void;
}

/** Readers who share a stream's partitions, one to each. A consumer that names no group is one that is not stored. */
export class Group implements GroupPosition {
  /** Oldest first. Those beyond the number of partitions stand by. */
  readonly members: Member[] = [];
  /** None until it is known where the group starts. */
  claims: Claim<Member>[] = [];

  /** With an empty name, it is not stored. */
  constructor(
    readonly name: string,
    private readonly host: GroupHost,
  ) {}

  get offsets(): number[] {
    return this.claims.map((claim) => claim.offset);
  }

  /** How many messages retention has taken before the group read them, since the start or its last reset. */
  get missed(): number {
    return this.claims.reduce((sum, { cursor }) => sum + cursor.missed, 0);
  }

  /** Puts it at an offset in each partition; one that is left out stays. */
  moveTo(offsets: readonly (number | undefined)[]): void {
    if (this.claims.length === 0) this.claims = this.newClaims();
    for (const [number, claim] of this.claims.entries()) {
      const offset = offsets[number];
      if (offset !== undefined) claim.jumpTo(offset);
    }
    this.rebalance();
  }

  join(member: Member): void {
    this.members.push(member);
    this.rebalance();
  }

  leave(member: Member): void {
    this.members.splice(this.members.indexOf(member), 1);
    member.claims = [];
    this.rebalance();
  }

  noteProgress(): void {
    if (this.name !== '' && this.claims.length > 0) this.host.log.noteMoved(this);
  }

  onSettled(handout: Handout, isGivenUp: boolean): void {
    const { claim } = handout;
    // Outside a group, as in RabbitMQ, an answer only gives credit.
    claim.settle(handout, isGivenUp && this.name !== '');
    this.noteProgress();
    if (claim.holder !== claim.heir) this.handOver();
  }

  /** Lets go of its memory, and is not stored again. */
  dissolve(): void {
    for (const claim of this.claims) claim.jumpTo(0);
    this.claims = [];
  }

  /** Shares out the partitions evenly, and moves as few as it can. */
  private rebalance(): void {
    const { claims } = this;
    const active = this.members.slice(0, claims.length);
    const vacancies = new Map(
      active.map((member, place) => [member, Math.ceil((claims.length - place) / active.length)]),
    );
    const fills = (member: Member | undefined): boolean => {
      const left = (member && vacancies.get(member)) ?? 0;
      if (member && left > 0) vacancies.set(member, left - 1);
      return left > 0;
    };
    for (const claim of claims.filter(({ heir }) => !fills(heir))) claim.heir = active.find(fills);
    this.handOver();
  }

  /** A partition moves only once all that was delivered from it is settled or given up. */
  private handOver(): void {
    for (const member of this.members) member.claims = [];
    for (const claim of this.claims) {
      if (claim.outstanding === 0) claim.holder = claim.heir;
      if (!claim.heir) claim.cursor.shed();
      else if (claim.holder === claim.heir) claim.heir.claims.push(claim);
    }
    for (const member of this.members) this.host.wake(member);
  }

  private newClaims(): Claim<Member>[] {
    const { partitions, space } = this.host.log;
    const pageBytes = Math.ceil(space.budget.limits.pageBytes / Math.max(2, partitions.length));
    return partitions.map((log) => {
      const cursor = new Cursor(log, 0, space.budget, pageBytes, () => {
        if (claim.holder) this.host.wake(claim.holder);
        this.host.advance();
      });
      const claim: Claim<Member> = new Claim(log, cursor, this);
      return claim;
    });
  }
}
