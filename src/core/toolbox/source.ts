// What a search or a job reads: a queue, a stream, or the messages that an exchange delays.
import type { Access } from '../../auth/access.ts';
import { subjectOf } from '../../auth/rights.ts';
import { notFound } from '../../message/errors.ts';
import type { Message } from '../../message/message.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { SeqRange } from '../../storage/queues/log-scan.ts';
import type { PriorityLog } from '../../storage/queues/priority-log.ts';
import type { PartitionLog } from '../../storage/streams/partition-log.ts';
import type { Queue } from '../queue/queue.ts';
import type { BrowsedMessage, ScannedMessage } from '../queue/scan.ts';
import { WorkQueue } from '../queue/work-queue.ts';
import { offsetsFor, type Start } from '../stream/start.ts';
import type { Stream } from '../stream/stream.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { LinePlace } from './line-format.ts';
import { RequeuedMessages } from './requeued-messages.ts';
import { readableQueue } from './rights.ts';

const STREAM_PAGE_BYTES = 256 * 1024;
export const MAX_IDS = 10_000;

export interface Found extends BrowsedMessage {
  /** Set in a stream, where the `id` is the offset. */
  readonly partition?: number;
  /** Set in a delayed exchange. */
  readonly dueMs?: number;
}

/** Where a later request goes on. `section` is a priority level, a partition or a due time. */
export type Cursor = readonly [owner: number, section: number, next: number, end: number];

/** Which part of a source is read. */
export interface Span {
  readonly cursor?: Cursor | undefined;
  readonly ids?: readonly number[] | undefined;
  /** How many messages to pass over first. */
  readonly skip?: number | undefined;
  /** If set, the pass follows messages that are requeued at the back. This hears at its end how many it has missed. */
  readonly onMissed?: ((count: number) => void) | undefined;
  /** These two are for streams. */
  readonly start?: Start | undefined;
  readonly partition?: number | undefined;
}

interface Chunk {
  readonly messages: readonly Found[];
  cursorAfter(found: Found): Cursor;
  /** Call it just before a message is used. It returns false for one that a later chunk has again. */
  tryVisit?(found: Found): boolean;
}

export interface Source {
  /** Undefined for a delayed exchange. */
  readonly queue: Queue | undefined;
  /** How many messages it has, if that is known. */
  readonly total: number | undefined;
  /** Throws unless the source is still there, and the user may read it. */
  check(access: Access): void;
  /** A user who may read the source may still be barred from some of its messages. */
  shows(message: Message, access: Access): boolean;
  /** One pass: what arrives after it has begun is left out. Each message has a fixed place, whatever its state. */
  read(span: Span): AsyncGenerator<Chunk>;
}

export function queueSource(vhost: VirtualHost, queue: Queue): Source {
  return {
    queue,
    get total() {
      return queue instanceof WorkQueue ? queue.messageCount - queue.deadLetters.count : queue.readyCount;
    },
    check(access) {
      if (readableQueue(vhost, queue.name, access) !== queue) throw notFound(`${queue.subject} was deleted`);
    },
    shows: () => true,
    read: (span) => (queue instanceof WorkQueue ? readQueue(vhost, queue, span) : readStream(queue as Stream, span)),
  };
}

export function delayedSource(vhost: VirtualHost, name: string, shows: Source['shows']): Source {
  const { delays } = vhost.exchange(name);
  const subject = subjectOf('exchange', name, vhost.name);
  if (!delays) throw new InvalidInput(`${subject} is not of the type x-delayed-message`);
  return {
    queue: undefined,
    total: undefined,
    check(access) {
      access.check('read', 'exchange', name);
      if (vhost.exchange(name).delays !== delays) throw notFound(`${subject} was deleted`);
    },
    shows,
    async *read(span) {
      refuseStreamOptions(span, subject);
      const { cursor: [, dueMs, id] = [0, 0, 0], skip = 0, ids } = span;
      const wanted = ids && new Set(ids);
      for await (const delayed of delays.browse(skip, { dueMs, id })) {
        if (wanted?.has(delayed.id) === false) continue;
        const messages = [{ ...UNDELIVERED, ...delayed, state: 'delayed' as const }];
        yield { messages, cursorAfter: () => [0, delayed.dueMs, delayed.id + 1, 0] };
      }
    },
  };
}

/** What a line of an export says about where its message was. */
export function placeOf(vhost: VirtualHost, { queue }: Source, found: Found): LinePlace {
  const { id, message, deliveryCount, partition, dueMs } = found;
  return {
    vhost: vhost.name,
    queue: queue?.name,
    partition,
    offset: partition === undefined ? undefined : id,
    arrived_at: message.arrivedAtMs,
    due_at: dueMs,
    delivery_count: deliveryCount || undefined,
  };
}

const UNDELIVERED = { state: 'ready', redelivered: false, deliveryCount: 0, expiresAtMs: undefined } as const;

async function* readQueue({ journal }: VirtualHost, queue: WorkQueue, span: Span): AsyncGenerator<Chunk> {
  refuseStreamOptions(span, queue.subject);
  // What is due to expire or to be dropped goes first, or a job could rescue it. While writes fail, that may never end.
  if (!journal.isFailing) await queue.whenUpToDate(() => undefined);
  const scanner = queue.ensureScanner();
  const { priorityLogs } = scanner;
  const owner = scanner.ensureQueueId();
  const [, level, from, end] = checkedCursor(span, owner, queue) ?? [owner, priorityLogs[0]?.level, 0, scanner.endSeq];
  const only = span.ids?.toSorted((a, b) => a - b);
  const skip = { left: span.skip ?? 0 };
  const cursorAfter = (found: Found): Cursor => [owner, (found as ScannedMessage).priorityLog.level, found.id + 1, end];
  const first = priorityLogs.findIndex((priorityLog) => priorityLog.level === level);
  // A level that was empty at a restart is gone. Its place among the others is then unknown.
  if (span.cursor && first < 0) throw staleCursor(queue);
  // An offset chooses places and not messages, so there is nothing to follow.
  const requeued = span.onMissed && !span.skip ? new RequeuedMessages(scanner, only) : undefined;
  const tryVisit = (found: Found): boolean => requeued?.tryVisit(found as ScannedMessage) ?? true;
  async function* chunksOf(priorityLog: PriorityLog, range: SeqRange): AsyncGenerator<Chunk> {
    for await (const messages of scanner.scan(priorityLog, range, skip)) yield { messages, cursorAfter, tryVisit };
  }
  try {
    for (const priorityLog of priorityLogs.slice(first))
      yield* chunksOf(priorityLog, { from: priorityLog.level === level ? from : 0, end, only });
    for (const ids of requeued?.rounds() ?? []) {
      for (const priorityLog of scanner.priorityLogs)
        yield* chunksOf(priorityLog, { from: end, end: scanner.endSeq, only: ids });
    }
    span.onMissed?.(requeued?.missedCount ?? 0);
  } finally {
    requeued?.stop();
  }
}

async function* readStream(stream: Stream, span: Span): AsyncGenerator<Chunk> {
  const { id: owner, partitions } = stream.log;
  const cursor = checkedCursor(span, owner, stream);
  const wanted = span.ids && new Set(span.ids);
  const ids = span.ids?.toSorted((a, b) => a - b);
  const firstWantedFrom = (offset: number): number => (ids ? (ids.find((id) => id >= offset) ?? Infinity) : offset);
  let toSkip = span.skip ?? 0;
  for (const log of span.partition === undefined ? partitions : [stream.partition(span.partition)]) {
    const { number: partition } = log;
    if (partition < (cursor?.[1] ?? 0)) continue;
    const start = cursor?.[1] === partition ? cursor[2] : await offsetIn(log, span.start ?? 'first');
    const lastEnd = cursor?.[1] === partition ? cursor[3] : log.syncedEnd;
    const end = Math.min(lastEnd, log.syncedEnd);
    const cursorAfter = ({ id }: Found): Cursor => [owner, partition, id + 1, end];
    let offset = firstWantedFrom(start + toSkip);
    toSkip = Math.max(0, toSkip - Math.max(0, end - start));
    while (offset < end && !stream.isStopped) {
      const page = await log.read(offset, STREAM_PAGE_BYTES);
      const entries = page.entries.filter(({ seq }) => seq < end && (wanted?.has(seq) ?? true));
      const messages = entries.map(({ seq, message }) => ({ ...UNDELIVERED, id: seq, partition, message }) as Found);
      yield { messages, cursorAfter };
      offset = firstWantedFrom(page.end);
    }
  }
}

async function offsetIn(log: PartitionLog, start: Start): Promise<number> {
  if (typeof start === 'object') return log.storedOffsetAt(start.timeMs);
  const [offset = 0] = await offsetsFor(start, [log]);
  return offset;
}

function checkedCursor({ cursor }: Span, owner: number, queue: Queue): Cursor | undefined {
  if (cursor && cursor[0] !== owner) throw staleCursor(queue);
  return cursor;
}

function staleCursor({ subject }: Queue): Error {
  return new InvalidInput(`the cursor is not for ${subject} as it is now. Begin again without it`);
}

function refuseStreamOptions({ start, partition }: Span, subject: string): void {
  if (start === undefined && partition === undefined) return;
  throw new InvalidInput(`${subject} is not a stream, so it has no offsets, times or partitions`);
}
