import assert from 'node:assert/strict';
import type { LossReason } from '../../../src/core/losses/loss-reason.ts';
import type { Run } from '../run.ts';
import { LOSSY } from './topology.ts';

/** What one run's record of losses must say: each message that the model sees vanish, and no other. */
export class ExpectedLosses {
  private readonly expected: Record<string, number> = {};

  constructor(private readonly run: Run) {}

  add(queue: string, reason: LossReason): void {
    const key = `${reason} in ${queue}`;
    this.expected[key] = (this.expected[key] ?? 0) + 1;
  }

  /** Leaves out what the lossy queue drops by itself, because the model cannot tell when that happens. */
  check(): void {
    const known = this.groups.filter(({ name, reason }) => name !== LOSSY || reason === 'rejected');
    const recorded = Object.fromEntries(known.map(({ name, reason, count }) => [`${reason} in ${name}`, count]));
    assert.deepEqual(
      recorded,
      this.expected,
      `the losses are ${JSON.stringify({ recorded, expected: this.expected })}`,
    );
  }

  /** For a lossy queue that is empty. `vanished` counts its messages that no client has settled. */
  checkDropped(vanished: number): void {
    const dropped = this.groups.filter(({ name, reason }) => name === LOSSY && reason !== 'rejected');
    const recorded = dropped.reduce((sum, { count }) => sum + count, 0);
    assert.equal(recorded, vanished, `${vanished} messages have vanished from ${LOSSY}, and ${recorded} are recorded`);
  }

  private get groups() {
    return this.run.broker.vhost('/').tap.losses.groups;
  }
}
