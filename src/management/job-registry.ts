import { randomUUID } from 'node:crypto';
import type { User } from '../auth/user.ts';
import type { Job } from '../core/toolbox/job.ts';
import type { JobReport } from '../core/toolbox/report.ts';
import type { VirtualHost } from '../core/vhost/vhost.ts';
import type { Clock } from '../runtime/clock.ts';
import { HttpError } from './errors.ts';

const MAX_RUNNING = { inVhost: 16, inNode: 64 };
const MAX_ENDED = 100;

export interface JobEntry {
  readonly id: string;
  readonly vhost: string;
  /** A vhost keeps its tap through a restart, and a new vhost of the same name has another. */
  readonly tap: WeakRef<object>;
  readonly user: string;
  /** A new user of the same name is another object. */
  readonly storedUser: User | undefined;
  /** What was asked for, as the API shows it. */
  readonly asked: object;
  /** A count or a dry run. The console makes many, which must not push out the jobs that changed something. */
  readonly isReadOnly: boolean;
  readonly startedAtMs: number;
  endedAtMs: number | undefined;
  /** An ended job is dropped for its last report, since it keeps its queue in memory. */
  job: Job | undefined;
  lastReport: JobReport | undefined;
}

export const reportOf = ({ job, lastReport }: JobEntry): JobReport => job?.report ?? (lastReport as JobReport);

/** The jobs that run on this node, and the latest that have ended. They are not stored. */
export class JobRegistry {
  /** Oldest first. */
  private readonly entries = new Map<string, JobEntry>();

  constructor(private readonly clock: Clock) {}

  in({ tap }: VirtualHost): JobEntry[] {
    return [...this.entries.values()].filter((entry) => entry.tap.deref() === tap);
  }

  start(
    { name, tap }: VirtualHost,
    facts: Pick<JobEntry, 'user' | 'storedUser' | 'asked' | 'isReadOnly'>,
    start: () => Job,
  ): JobEntry {
    const running = [...this.entries.values()].filter(({ job }) => job);
    const inVhost = running.filter(({ vhost }) => vhost === name);
    if (running.length >= MAX_RUNNING.inNode || inVhost.length >= MAX_RUNNING.inVhost) {
      const limits = `${MAX_RUNNING.inVhost} in a vhost, and ${MAX_RUNNING.inNode} on a node`;
      throw new HttpError(429, 'too_many_jobs', `too many jobs are running. The limits are ${limits}`);
    }
    const job = start();
    const times = { startedAtMs: this.clock.nowMs(), endedAtMs: undefined };
    const entry: JobEntry = {
      id: randomUUID(),
      vhost: name,
      tap: new WeakRef(tap),
      ...facts,
      ...times,
      job,
      lastReport: undefined,
    };
    this.entries.set(entry.id, entry);
    void job.ended.then(() => this.retire(entry));
    return entry;
  }

  private retire(entry: JobEntry): void {
    Object.assign(entry, { lastReport: reportOf(entry), job: undefined, endedAtMs: this.clock.nowMs() });
    // It moves to the end, so that a long job is not forgotten as soon as it has ended.
    this.entries.delete(entry.id);
    this.entries.set(entry.id, entry);
    const ended = [...this.entries.values()].filter(({ job, isReadOnly }) => !job && isReadOnly === entry.isReadOnly);
    for (const { id } of ended.slice(0, -MAX_ENDED)) this.entries.delete(id);
  }
}
