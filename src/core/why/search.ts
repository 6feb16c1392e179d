import { untilDecided } from '../../auth/undecided.ts';
import { type DeathRecord, deathsIn } from '../../message/deaths.ts';
import { connectionForced } from '../../message/errors.ts';
import { hasId, type Ids, idsOf } from '../../message/ids.ts';
import { headersOf, type Message } from '../../message/message.ts';
import type { Queue } from '../queue/queue.ts';
import type { BrowsedMessage } from '../queue/scan.ts';
import { WorkQueue } from '../queue/work-queue.ts';
import { type Holder, holdersOf } from '../session/holders.ts';
import { Stream } from '../stream/stream.ts';
import { deliveredPartitionOf } from '../stream/stream-headers.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import { allowed, type Viewer } from './viewer.ts';

export const DEFAULT_MAX_SEARCHED = 1_000_000;
export const MAX_FOUND = 100;
const MAX_DEATHS = 20;

/** In the scheduler's units. */
const MESSAGE_UNITS = 4;
const BYTES_PER_UNIT = 2048;
const PLACE_UNITS = 20;
const UNACKED_PER_UNIT = 8;

export type Whereabouts =
  | { readonly state: 'ready'; readonly queue: string; readonly position: number; readonly consumers: number }
  /** Without a holder, it was settled during the search or is about to be dead-lettered. */
  | { readonly state: 'unacked'; readonly queue: string; readonly holder: Holder | undefined }
  | { readonly state: 'retrying'; readonly queue: string }
  /** A dead letter that no queue has accepted yet. */
  | { readonly state: 'dead-letter'; readonly queue: string }
  | {
      readonly state: 'stream';
      readonly queue: string;
      readonly offset: number;
      readonly partition: number | undefined;
    }
  | { readonly state: 'delayed'; readonly exchange: string; readonly dueMs: number };

/** A message that is in the broker now. */
export interface Found extends Ids {
  readonly where: Whereabouts;
  readonly redelivered: boolean;
  readonly expiresAtMs: number | undefined;
  readonly deaths: DeathRecord[];
}

export interface SearchRequest {
  readonly id: string;
  /** Only this queue is searched. */
  readonly queue?: string | undefined;
  readonly maxSearched?: number | undefined;
  /** The search throws once this is false. */
  readonly isWaiting?: (() => boolean) | undefined;
}

/** Looks for an id in a vhost's queues, streams and delayed exchanges. It changes nothing, and keeps no message. */
export class Search {
  found: Found[] = [];
  searched = 0;
  /** The limit that ended the search early, if any. */
  stoppedBy: 'searched' | 'found' | undefined = undefined;
  /** The queues that were not searched to their end. */
  readonly unfinishedQueues: string[] = [];

  constructor(
    private readonly vhost: VirtualHost,
    private readonly viewer: Viewer,
    private readonly request: SearchRequest,
  ) {}

  /** The shortest queues come first, so that one backlog does not use up the limit before the others have their turn. */
  async run(): Promise<void> {
    const { vhost, request } = this;
    const queues = request.queue === undefined ? [...vhost.queues.values()] : [vhost.anyQueue(request.queue)];
    const inOrder = queues.filter((queue) => queue.messageCount > 0).sort((a, b) => a.messageCount - b.messageCount);
    for (const queue of inOrder) {
      await this.takeTurn(PLACE_UNITS);
      if (!(await untilDecided(() => this.viewer.allowsSearching(queue.name)))) continue;
      if (!this.stoppedBy) await this.unlessGone(() => queue.deleted, this.searchQueue(queue));
      if (this.stoppedBy) this.unfinishedQueues.push(queue.name);
    }
    for (const exchange of request.queue === undefined ? [...vhost.exchanges.values()] : []) {
      const { name, delays } = exchange;
      if (this.stoppedBy || !delays || !(await untilDecided(() => this.viewer.allowsExchange(name)))) continue;
      await this.unlessGone(() => vhost.exchanges.get(name) !== exchange, this.searchDelayed(name, delays.browse(0)));
    }
  }

  /** Drops what the viewer may not see, for one whose permissions may have changed during the search. */
  async keepAllowed(viewer: Viewer): Promise<void> {
    this.found = await allowed(this.found, ({ where }) =>
      where.state === 'delayed' ? viewer.allowsExchange(where.exchange) : viewer.allowsSearching(where.queue),
    );
  }

  private async searchQueue(queue: Queue): Promise<void> {
    const unacked = new Map<number, number>();
    let position = 0;
    for await (const browsed of queue.deleted ? [] : queue.browse(0)) {
      const { message, state, id, redelivered, expiresAtMs } = browsed;
      if (queue.deleted || !(await this.mayLookAt(message))) break;
      if (state === 'ready') position++;
      if (!hasId(idsOf(message), this.request.id)) continue;
      const where = whereaboutsOf(queue, browsed, position);
      if (!this.add(message, { where, redelivered, expiresAtMs })) break;
      if (state === 'unacked') unacked.set(id, this.found.length - 1);
    }
    if (unacked.size > 0) await this.addHolders(queue, unacked);
    if (queue instanceof WorkQueue && queue.deadLetters.count > 0) await this.searchDeadLetters(queue);
  }

  private async searchDeadLetters(queue: WorkQueue): Promise<void> {
    const where = { state: 'dead-letter', queue: queue.name } as const;
    for await (const { message } of queue.ensureScanner().scanDeadLetters()) {
      if (this.stoppedBy || !(await this.mayLookAt(message))) return;
      if (hasId(idsOf(message), this.request.id))
        this.add(message, { where, redelivered: false, expiresAtMs: undefined });
    }
  }

  /** `indexes` has the index in `found` for each entry's sequence number. */
  private async addHolders(queue: Queue, indexes: Map<number, number>): Promise<void> {
    await this.takeTurn(Math.floor(queue.unacked.count / UNACKED_PER_UNIT));
    const holders = holdersOf(this.vhost, queue, (seq) => indexes.has(seq));
    for (const [seq, index] of indexes) {
      const where = { state: 'unacked', queue: queue.name, holder: holders.get(seq) } as const;
      this.found[index] = { ...(this.found[index] as Found), where };
    }
  }

  private async searchDelayed(
    exchange: string,
    all: AsyncIterable<{ dueMs: number; message: Message }>,
  ): Promise<void> {
    for await (const { dueMs, message } of all) {
      if (!(await this.mayLookAt(message))) return;
      if (!hasId(idsOf(message), this.request.id)) continue;
      if (!(await untilDecided(() => this.viewer.allowsInExchange(exchange, message)))) continue;
      const where = { state: 'delayed', exchange, dueMs } as const;
      if (!this.add(message, { where, redelivered: false, expiresAtMs: undefined })) return;
    }
  }

  /** Counts one more message, and returns false if the limit does not allow it. */
  private async mayLookAt({ bytes }: Message): Promise<boolean> {
    if (this.searched >= (this.request.maxSearched ?? DEFAULT_MAX_SEARCHED)) {
      this.stoppedBy = 'searched';
      return false;
    }
    this.searched++;
    await this.takeTurn(MESSAGE_UNITS + Math.floor(bytes.length / BYTES_PER_UNIT));
    return true;
  }

  /** Returns false if there are too many already. */
  private add(message: Message, facts: Omit<Found, keyof Ids | 'deaths'>): boolean {
    const deaths = deathsIn(headersOf(message)).slice(0, MAX_DEATHS).reverse();
    if (this.found.length < MAX_FOUND) this.found.push({ ...facts, ...idsOf(message), deaths });
    else this.stoppedBy = 'found';
    return !this.stoppedBy;
  }

  private async takeTurn(units: number): Promise<void> {
    await this.vhost.scheduler.reserve(units);
    if (this.request.isWaiting?.() === false) throw connectionForced('the client has gone');
    if (!this.vhost.isOpen) throw connectionForced(`vhost '${this.vhost.name}' stopped during the search`);
  }

  /** The reads of a queue or an exchange may fail when it is deleted, which must not end the whole search. */
  private async unlessGone(isGone: () => boolean, search: Promise<void>): Promise<void> {
    await search.catch((error) => {
      if (!isGone()) throw error;
    });
  }
}

function whereaboutsOf(queue: Queue, { state, id, message }: BrowsedMessage, position: number): Whereabouts {
  const { name } = queue;
  if (queue instanceof Stream)
    return { state: 'stream', queue: name, offset: id, partition: deliveredPartitionOf(message) };
  if (state === 'ready') return { state, queue: name, position, consumers: queue.consumerCount };
  return state === 'unacked' ? { state, queue: name, holder: undefined } : { state: 'retrying', queue: name };
}
