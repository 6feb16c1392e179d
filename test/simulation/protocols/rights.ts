import assert from 'node:assert/strict';
import { FULL_RIGHTS, type User } from '../../../src/auth/user.ts';
import type { Random } from '../random.ts';
import type { Run } from '../run.ts';
import { nameOf, type Sent } from './model.ts';
import { LOGIN } from './topology.ts';

/** Takes a right of the clients' user away, and checks that nothing is done without it. */
export class Rights {
  /** `all` is the user's whole permission. */
  missing: 'read' | 'write' | 'all' | undefined;
  private changes = 0;
  /** The messages that have arrived since the right to read was taken. Earlier ones may be on their way to a client. */
  private readonly unreadable = new Set<Sent>();

  constructor(private readonly run: Run) {}

  takeAway(random: Random): void {
    const { users, vhosts } = this.run.broker;
    const missing = random.pick(['read', 'write', 'all'] as const);
    this.missing = missing;
    this.changes++;
    for (const { name: vhost } of vhosts.all) {
      if (missing === 'all') users.revoke(users.find(LOGIN.username) as User, vhost);
      else users.permit({ user: LOGIN.username, vhost, ...FULL_RIGHTS, [missing]: '' });
    }
  }

  noteGivenBack(): void {
    this.missing = undefined;
    this.unreadable.clear();
  }

  /** Returns a function that tells whether the user has had every right from now until then. */
  watch(): () => boolean {
    const { missing, changes } = this;
    return () => !missing && this.changes === changes;
  }

  /** A will that was already waiting needs no right. */
  checkArrival(sent: Sent): void {
    const mayWrite = this.missing === undefined || this.missing === 'read' || sent.key === 'wills';
    assert(mayWrite, `${nameOf(sent)} was published without the right to write`);
    this.checkRead(sent);
    if (this.missing) this.unreadable.add(sent);
  }

  checkRead(sent: Sent): void {
    assert(this.missing === 'write' || !this.unreadable.has(sent), `${nameOf(sent)} was read without the right to`);
  }
}
