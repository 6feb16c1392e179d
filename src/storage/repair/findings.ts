import { StoreDamaged } from '../damage.ts';

/** What a repair has found, for its report. */
export class Findings {
  /** Damage to files and records. */
  readonly damage = new Set<string>();
  /** What the repair has changed to make the rest consistent. */
  readonly changes: string[] = [];
  /** A line for each queue whose count of messages is not what it was. */
  readonly losses: string[] = [];
  /** Whether some bytes are unreadable, so that records may be missing without a trace. */
  hasUnknownLoss = false;
  savedMessages = 0;
  users: string[] = [];

  get isEmpty(): boolean {
    return this.damage.size + this.changes.length + this.losses.length === 0;
  }

  noteUnreadable(finding: string): void {
    this.damage.add(finding);
    this.hasUnknownLoss = true;
  }

  /** For `catch`. Anything but damage is thrown again. */
  readonly noteThrown = (error: unknown): undefined => {
    if (!(error instanceof StoreDamaged)) throw error;
    this.noteUnreadable(error.finding);
    return undefined;
  };

  report(): string {
    const section = (label: string, lines: Iterable<string>): string[] => [...lines].map((line) => `${label}: ${line}`);
    const users = this.users.map((name) => JSON.stringify(name)).join(', ') || 'none';
    const caution = [
      'What the unreadable parts held is not known. Beyond what is listed, messages and definitions may be missing, ' +
        'and what was acknowledged or deleted may be back.',
      `Review the users (${users}), their permissions, and the policies, queues and bindings before clients connect.`,
    ];
    return [
      ...section('Damage', this.damage),
      ...section('Changed', this.changes),
      ...section('Messages', this.losses),
      ...(this.hasUnknownLoss ? caution : []),
      `Saved ${this.savedMessages} messages.`,
    ].join('\n');
  }
}
