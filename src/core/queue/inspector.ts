import type { Message } from '../../message/message.ts';
import { readUpToBody } from '../../storage/queues/body-records.ts';
import { type Entry, Tally } from '../../storage/queues/entry.ts';
import { readMessages } from '../../storage/queues/log-scan.ts';
import type { PriorityLog } from '../../storage/queues/priority-log.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import type { ReadyMessages } from './ready-messages.ts';

/** A copy of a head that is only on disk, without its message. It is valid while the log's `headChanges` is the same. */
interface PeekedHead {
  readonly entry: Entry;
  readonly headChanges: number;
}

/**
 * What monitoring asks about a queue's messages. It reads no more than the head of each priority, and does not load
 * that into the window: each active window reduces the others' share of reads.
 */
export class Inspector {
  private peeked: Map<PriorityLog, PeekedHead> | undefined;

  constructor(
    private readonly queue: { readonly isStopped: boolean },
    private readonly log: QueueLog,
    private readonly ready: ReadyMessages,
  ) {}

  /** The ready entry that came first. Undefined if there is none, or if a head on disk is unread. */
  get oldestReady(): Entry | undefined {
    let oldest = this.ready.oldestDetached;
    for (const priorityLog of this.log.priorityLogs) {
      if (priorityLog.ready.count === 0) continue;
      const head = this.knownHeadOf(priorityLog);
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

  /** Reads the heads that are not known. `onRead` gets each message that was stored with its entry. */
  async peekHeads(onRead: (entry: Entry, message: Message) => void): Promise<void> {
    for (const priorityLog of [...this.log.priorityLogs]) {
      if (this.queue.isStopped || priorityLog.ready.count === 0 || this.knownHeadOf(priorityLog)) continue;
      const { headChanges } = priorityLog;
      const entry = await priorityLog.peekOnDisk();
      if (this.queue.isStopped) return;
      if (!entry) {
        // The first disk range has nothing left to deliver, and only loading it moves on to the next.
        priorityLog.headOrLoad();
        continue;
      }
      if (entry.message) onRead(entry, entry.message);
      entry.message = undefined;
      this.peeked ??= new Map();
      this.peeked.set(priorityLog, { entry, headChanges });
    }
  }

  /**
   * Reads a message without keeping it in memory. Its body may be cut short. Returns undefined if the entry is settled
   * meanwhile, or is still being written, which on a full disk never ends.
   */
  async read(entry: Entry): Promise<Message | undefined> {
    if (entry.segment?.isSynced === false) return undefined;
    return entry.bodyId > 0 ? readUpToBody(this.log.storage, entry.bodyId) : (await readMessages(this.log, [entry]))[0];
  }

  private knownHeadOf(priorityLog: PriorityLog): Entry | undefined {
    const peeked = this.peeked?.get(priorityLog);
    return priorityLog.headInMemory ?? (peeked?.headChanges === priorityLog.headChanges ? peeked.entry : undefined);
  }
}
