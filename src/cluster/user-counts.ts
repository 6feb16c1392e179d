import type { User } from '../auth/user.ts';
import type { OtherNodes, UserLimit } from '../core/session/client-limits.ts';
import type { Node } from './node.ts';

/** A connection or a channel that waits to be admitted. */
export interface PendingAdmission {
  readonly user: string;
  readonly limit: UserLimit;
  /** A Lamport time. With the node's name, it puts the admissions of all nodes in one order. */
  readonly time: number;
  readonly node: string;
}

const precedes = (a: PendingAdmission, b: PendingAdmission): boolean =>
  a.time === b.time ? a.node < b.node : a.time < b.time;

/**
 * Holds a user to one limit over all nodes. An admission counts what every node has admitted, and the pending
 * admissions that come before it. So if several want the last place at once, the first gets it.
 */
export class UserCounts implements OtherNodes {
  private readonly waiting = new Set<PendingAdmission>();
  private time = 0;

  /** `askOthers` resolves with what `countBefore` gives on each other node. */
  constructor(
    private readonly node: Node,
    private readonly askOthers: (admission: PendingAdmission) => Promise<number[]>,
  ) {}

  async withCount({ name: user }: User, limit: UserLimit, admit: (elsewhere: number) => void): Promise<void> {
    const admission = { user, limit, time: ++this.time, node: this.node.name };
    this.waiting.add(admission);
    try {
      const counts = await this.askOthers(admission);
      admit(counts.reduce((sum, count) => sum + count, this.waitingBefore(admission)));
    } finally {
      this.waiting.delete(admission);
    }
  }

  /** Answers another node. Admissions that begin here later are ordered after this one, and so will count it. */
  countBefore(admission: PendingAdmission): number {
    const { users, clients } = this.node.broker;
    const user = users.find(admission.user);
    this.time = Math.max(this.time, admission.time);
    return (user ? clients.limits.countOf(user, admission.limit) : 0) + this.waitingBefore(admission);
  }

  private waitingBefore(admission: PendingAdmission): number {
    const isRival = ({ user, limit }: PendingAdmission): boolean =>
      user === admission.user && limit === admission.limit;
    return [...this.waiting].filter((other) => isRival(other) && precedes(other, admission)).length;
  }
}
