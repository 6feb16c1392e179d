import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import type { Logger } from '../../runtime/logger.ts';
import type { Group } from './group.ts';
import type { Groups } from './groups.ts';

/** A group that stays behind loses more with every write, and must not flood the log. */
const PAUSE_MS = 60_000;

/** Logs a warning when retention drops messages that a group has not read. */
export class MissedLog {
  private readonly logged = new WeakMap<Group, number>();
  private readonly pause: DeadlineTimer;

  /** `subject` names the stream. */
  constructor(
    private readonly subject: string,
    private readonly groups: Groups,
    clock: Clock,
    private readonly logger: Logger,
  ) {
    this.pause = new DeadlineTimer(clock, () => this.check());
  }

  /** Call when retention has dropped messages. */
  check(): void {
    if (this.pause.isSet) return;
    for (const group of this.groups.stored) {
      const { name, missed } = group;
      if (missed > (this.logged.get(group) ?? 0)) {
        const fields = { stream: this.subject, group: name, missed };
        this.logger.warn(fields, 'Retention has dropped messages that a group had not read');
        this.pause.fireIn(PAUSE_MS);
      }
      this.logged.set(group, missed);
    }
  }

  stop(): void {
    this.pause.cancel();
  }
}
