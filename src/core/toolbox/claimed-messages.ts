import type { ScannedMessage } from '../queue/scan.ts';
import type { WorkQueue } from '../queue/work-queue.ts';
import type { Subject } from './fields.ts';

const MAX_CLAIMED = { count: 10_000, bytes: 16 * 1024 * 1024 };

/** The messages that one job is about to take. If a consumer returns one, the queue keeps it for the job. */
export class ClaimedMessages {
  private readonly subjects = new Set<Subject>();
  private bytes = 0;

  constructor(private readonly queue: WorkQueue) {}

  get all(): Subject[] {
    return [...this.subjects];
  }

  get isEmpty(): boolean {
    return this.subjects.size === 0;
  }

  get isFull(): boolean {
    return this.subjects.size >= MAX_CLAIMED.count || this.bytes >= MAX_CLAIMED.bytes;
  }

  add(subject: Subject): void {
    this.subjects.add(subject);
    this.bytes += subject.found.message.bytes.length;
    this.queue.ensureScanner().claim(subject.found as ScannedMessage);
  }

  release(subject: Subject): void {
    if (!this.subjects.delete(subject)) return;
    this.bytes -= subject.found.message.bytes.length;
    const isReadyAgain = this.queue.ensureScanner().release(subject.found as ScannedMessage);
    if (isReadyAgain && !this.queue.isStopped) this.queue.advance();
  }
}
