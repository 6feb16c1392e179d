import type { Queue } from '../../core/queue/queue.ts';
import { isLeaving, type Verdict } from '../../core/queue/verdict.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import type { MessageWait, SettledMessage } from '../../management/dev-controls.ts';
import type { Message } from '../../message/message.ts';
import { monotonicMs } from '../../runtime/real-time.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import { MAX_KEPT } from './recent.ts';
import { noSettlementReport } from './timeout-report.ts';
import { Unclaimed } from './unclaimed.ts';

const OUTCOMES: Record<Verdict, SettledMessage['outcome']> = {
  ack: 'acked',
  reject: 'rejected',
  discard: 'rejected',
  requeue: 'requeued',
  release: 'requeued',
  abandon: 'requeued',
  detach: 'requeued',
  undo: 'requeued',
};

interface Settlement extends SettledMessage {
  readonly queue: Queue;
}

interface OpenDelivery {
  /** Kept here, because the queue may page it out. Undefined if too much is kept already. */
  readonly message: Message | undefined;
  /** Real time. Undefined for a get. */
  readonly consumedAtMs: number | undefined;
}

/** Follows the deliveries of one vhost to their end, for `waitForSettlement` and for the clock. */
export class Settlements {
  readonly unclaimed = new Unclaimed<Settlement>();
  private readonly open = new Map<Entry, OpenDelivery>();
  private openBytes = 0;

  constructor(private readonly current: { readonly vhost: VirtualHost }) {}

  /** Whether a consumer has yet to settle something that it was given after this real time. */
  hasOpenDeliveryAfter(realMs: number): boolean {
    for (const { consumedAtMs = -Infinity } of this.open.values()) if (consumedAtMs > realMs) return true;
    return false;
  }

  onDelivered(queue: Queue, message: Message, entry: Entry | undefined, to: 'consumer' | 'get'): void {
    if (!entry) {
      this.unclaimed.add(queue.name, { queue, message, outcome: 'acked' });
      return;
    }
    const kept = this.openBytes < MAX_KEPT.bytes ? message : undefined;
    this.openBytes += kept?.bytes.length ?? 0;
    this.open.set(entry, { message: kept, consumedAtMs: to === 'consumer' ? monotonicMs() : undefined });
  }

  onSettled(queue: Queue, entry: Entry, verdict: Verdict): void {
    const kept = this.open.get(entry)?.message;
    this.open.delete(entry);
    this.openBytes -= kept?.bytes.length ?? 0;
    // A message that returns to a deleted or a stopping queue may be lost, so it does not count as requeued.
    if (isLeaving(verdict) && queue.isStopped) return;
    const message = kept ?? entry.message;
    if (message) this.unclaimed.add(queue.name, { queue, message, outcome: OUTCOMES[verdict] });
  }

  next(name: string, wait: MessageWait): Promise<SettledMessage> {
    return this.unclaimed.next({
      ...wait,
      name,
      subject: `a settlement in queue '${name}'`,
      concerns: ({ queue }) => !(queue.deleted && this.current.vhost.queues.has(name)),
      report: (timeoutMs, unmatched) => noSettlementReport(this.current.vhost, name, timeoutMs, unmatched),
    });
  }

  /** The open deliveries must have been discarded. */
  forget(): void {
    this.unclaimed.clear();
    this.open.clear();
    this.openBytes = 0;
  }
}
