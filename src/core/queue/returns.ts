// What a quorum queue remembers of a message's earlier deliveries, and shows in the next.
import { unpooledCopyOf } from '../../message/bytes.ts';
import { resourceError } from '../../message/errors.ts';
import { type FieldTable, field } from '../../message/field.ts';
import { type Message, propertiesOf, withFields, withHeader, withProperties } from '../../message/message.ts';
import { Reader } from '../../message/reader.ts';
import { readTable, writeTable } from '../../message/table.ts';
import { Writer } from '../../message/writer.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { QueueSettings } from './settings.ts';
import { requeues, type Verdict } from './verdict.ts';

/** Holds the annotations of one queue's messages. */
export interface AnnotationLog {
  readonly annotationBytes: number;
  annotate(entry: Entry, annotations: Buffer): void;
}

interface Returned {
  readonly queue: { readonly annotationLog: AnnotationLog | undefined };
  readonly entry: Entry;
  readonly propertiesBytes: number;
}

/** The annotations of a requeued message cannot be paged out, so they get less room than a dead letter's. */
const maxAnnotationBytes = (verdict: Verdict): number => (requeues(verdict) ? 4 * 1024 : 32 * 1024);

/** For all the messages of one queue. */
const MAX_TOTAL_ANNOTATION_BYTES = 64 * 1024 * 1024;
/** Annotations stay in a dead letter's headers, where they must leave room for its further deaths in one frame. */
const MAX_ANNOTATED_PROPERTIES_BYTES = 96 * 1024;

/** What counts towards the delivery limit. */
export function countedReturns({ returns, failures }: Entry, { countsEveryReturn }: QueueSettings): number {
  return countsEveryReturn ? Math.max(returns, failures) : failures;
}

export function withReturns(stored: Message, entry: Entry, settings: QueueSettings): Message {
  const { returns, failures } = entry;
  if (returns === 0 && failures === 0) return stored;
  const count = countedReturns(entry, settings);
  let message = withFields(annotated(stored, entry), { deliveryCount: failures });
  if (count > 0) message = withHeader(message, 'x-delivery-count', field.long(count));
  if (returns > 0 && !settings.countsEveryReturn)
    message = withHeader(message, 'x-acquired-count', field.long(returns));
  return message;
}

export function annotated(message: Message, { annotations }: Entry): Message {
  if (!annotations) return message;
  const properties = propertiesOf(message);
  const headers = new Map([...(properties.headers ?? []), ...decode(annotations)]);
  return withProperties(message, { ...properties, headers });
}

/** Adds to the annotations of quorum queues' deliveries. If any would pass a limit, it throws and changes none. */
export function annotate(deliveries: readonly Returned[], added: FieldTable, verdict: Verdict): void {
  // Messages that were returned together share their annotations, which are then merged only once.
  const mergedFrom = new Map<Buffer | undefined, Buffer>();
  const totals = new Map<AnnotationLog, number>();
  for (const { queue, entry, propertiesBytes } of deliveries) {
    const [log, earlier] = [queue.annotationLog, entry.annotations];
    if (!log) continue;
    const merged = mergedFrom.get(earlier) ?? encode(new Map([...(earlier ? decode(earlier) : []), ...added]));
    const totalBytes = (totals.get(log) ?? log.annotationBytes) + merged.length - (earlier?.length ?? 0);
    checkSize("a message's annotations", merged.length, maxAnnotationBytes(verdict));
    checkSize(
      "a message's properties and annotations",
      propertiesBytes + merged.length,
      MAX_ANNOTATED_PROPERTIES_BYTES,
    );
    checkSize("the annotations of a queue's messages", totalBytes, MAX_TOTAL_ANNOTATION_BYTES);
    mergedFrom.set(earlier, merged);
    totals.set(log, totalBytes);
  }
  for (const { queue, entry } of deliveries)
    queue.annotationLog?.annotate(entry, mergedFrom.get(entry.annotations) as Buffer);
}

function checkSize(what: string, bytes: number, maxBytes: number): void {
  if (bytes > maxBytes) throw resourceError(`${what} would take ${bytes} bytes, and may take ${maxBytes}`);
}

const decode = (encoded: Buffer): FieldTable => readTable(new Reader(encoded));

function encode(table: FieldTable): Buffer {
  const writer = new Writer();
  writeTable(writer, table);
  return unpooledCopyOf(writer.take());
}
