import Denque from 'denque';
import { Outcome } from '../../../core/queue/sink.ts';
import { Count } from '../../../runtime/counter.ts';
import type { Journal } from '../../../storage/journal/journal.ts';
import type { Flushable } from '../outbox.ts';
import type { Port } from './port.ts';

/** Neighbouring publishes that get the same answer at the same time. */
interface Run {
  lastTag: number;
  readonly refused: boolean;
  /** The batch that they wait for. */
  readonly ticket: number;
}

/** The one sender of a channel's confirms. They go in order, so `multiple` never covers a tag that is pending. */
export class Confirms implements Flushable {
  private lastTag = 0;
  private answeredTag = 0;
  private readonly runs = new Denque<Run>();
  private readonly journal: Journal;

  constructor(private readonly port: Port) {
    this.journal = port.client.vhost.journal;
  }

  get pendingCount(): number {
    return this.lastTag - this.answeredTag;
  }

  record(outcome: Outcome): void {
    const lastTag = ++this.lastTag;
    const refused = outcome === Outcome.refused;
    const ticket = outcome === Outcome.storing ? this.journal.ticket : 0;
    const last = this.runs.peekBack();
    if (last?.refused === refused && last.ticket >= ticket) {
      last.lastTag = lastTag;
      return;
    }
    this.runs.push({ lastTag, refused, ticket });
    this.journal.onSynced(ticket, this.flushSoon);
  }

  /** Sends those that are due. */
  flush(): void {
    if (this.port.client.confirmFaults?.holdsBack(this.flushSoon)) return;
    for (let run = this.runs.peekFront(); run && this.journal.isSynced(run.ticket); run = this.runs.peekFront()) {
      this.runs.shift();
      const deliveryTag = run.lastTag;
      if (run.refused) this.port.send({ name: 'basic.nack', deliveryTag, multiple: true, requeue: true });
      else this.port.send({ name: 'basic.ack', deliveryTag, multiple: deliveryTag > this.answeredTag + 1 });
      if (!run.refused) this.port.counter.add(Count.confirm, deliveryTag - this.answeredTag);
      this.answeredTag = run.lastTag;
    }
  }

  /** What is still pending is never answered: the number may soon be another channel's. */
  close(): void {
    this.flush();
    this.runs.clear();
  }

  private readonly flushSoon = (): void => this.port.client.outbox.beforeFlush(this);
}
