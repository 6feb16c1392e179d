import Denque from 'denque';
import { Count } from '../../runtime/counter.ts';
import type { Journal } from '../../storage/journal/journal.ts';
import { Outcome } from '../queue/sink.ts';
import type { Flushable } from './adapter.ts';
import type { ChannelContext } from './context.ts';

/** Neighbouring publishes that get the same answer at the same time. */
interface Run {
  lastTag: number;
  readonly refused: boolean;
  /** The journal's batch that these publishes wait for. */
  readonly ticket: number;
}

/** Sends a channel's confirms. They go in order, so a range never covers a publish that is still pending. */
export class Confirms implements Flushable {
  private lastTag = 0;
  private answeredTag = 0;
  private readonly runs = new Denque<Run>();
  private readonly journal: Journal;

  constructor(private readonly channel: ChannelContext) {
    this.journal = channel.session.vhost.journal;
  }

  get pendingCount(): number {
    return this.lastTag - this.answeredTag;
  }

  record(outcome: Outcome): void {
    this.channel.counter.add(Count.publish_to_confirm);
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

  /** Sends the confirms that are due. */
  flush(): void {
    if (this.channel.session.confirmFaults?.waitIfHeld(this.flushSoon)) return;
    for (let run = this.runs.peekFront(); run && this.journal.isSynced(run.ticket); run = this.runs.peekFront()) {
      this.runs.shift();
      this.channel.output.confirm(this.answeredTag + 1, run.lastTag, !run.refused);
      if (!run.refused) this.channel.counter.add(Count.confirm, run.lastTag - this.answeredTag);
      this.answeredTag = run.lastTag;
    }
  }

  /** Pending publishes get no answer, because a new channel may soon have this one's number. */
  close(): void {
    this.flush();
    this.runs.clear();
  }

  private readonly flushSoon = (): void => this.channel.session.output.beforeFlush(this);
}
