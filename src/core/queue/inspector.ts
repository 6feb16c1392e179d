import type { Message } from '../../message/message.ts';
import { type Entry, Tally } from '../../storage/queues/entry.ts';
import type { PriorityLog } from '../../storage/queues/priority-log.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import type { ReadyMessages } from './ready-messages.ts';

/** A log with deadlines reads its head by itself, so asking it for the head starts nothing new. */
const keepsHeadOnDisk = (priorityLog: PriorityLog): boolean =>
  priorityLog.ready.count > 0 && !priorityLog.needsExpiryCheck;

/** What monitoring asks about a queue's messages. It reads no more than the head of each priority. */
export class Inspector {
  private readonly waiters: (() => void)[] = [];

  constructor(
    private readonly queue: { readonly isStopped: boolean },
    private readonly log: QueueLog,
    private readonly ready: ReadyMessages,
  ) {}

  /** The ready entry that came first. Undefined if there is none, or if a head is only on disk. */
  get oldestReady(): Entry | undefined {
    let oldest = this.ready.oldestDetached;
    for (const priorityLog of this.log.priorityLogs) {
      if (priorityLog.ready.count === 0) continue;
      const head = keepsHeadOnDisk(priorityLog) ? undefined : priorityLog.headOrLoad();
      if (!head) return undefined;
      if (!oldest || head.seq < oldest.seq) oldest = head;
    }
    return oldest;
  }

  /** The messages whose bodies are in memory. */
  get resident(): Tally {
    const tally = new Tally();
    for (const segment of this.log.segments) for (const entry of segment.entries) if (entry.message) tally.add(entry);
    return tally;
  }

  /** What the queue takes of the memory budget. A message that is stored once for many queues may belong to none. */
  get heldBytes(): number {
    let bytes = 0;
    for (const segment of this.log.segments) bytes += segment.heldBytes;
    return bytes;
  }

  /** Resolves once each priority's head is in memory, or one has been taken, or the queue has stopped. */
  async loadHeads(): Promise<void> {
    for (const priorityLog of [...this.log.priorityLogs]) {
      while (!this.queue.isStopped && priorityLog.ready.count > 0 && !priorityLog.headOrLoad()) {
        const before = priorityLog.ready.count;
        await new Promise<void>((resolve) => this.waiters.push(resolve));
        // Consumers that keep up with the disk take each head as it is read, and could do so for hours.
        if (priorityLog.ready.count < before) return;
      }
    }
  }

  /** Reads a message without keeping it in memory. Returns undefined if the entry is settled meanwhile. */
  read(entry: Entry): Promise<Message | undefined> {
    return this.log.reader()(entry);
  }

  /** Call when the queue has advanced or stopped. */
  wake(): void {
    if (this.waiters.length > 0) for (const resolve of this.waiters.splice(0)) resolve();
  }
}
