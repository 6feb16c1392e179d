// What a quorum queue remembers of a message's earlier deliveries, and shows in the next.
import { ownCopyOf } from '../../message/bytes.ts';
import { resourceError } from '../../message/errors.ts';
import { type FieldTable, field } from '../../message/field.ts';
import { type Message, propertiesOf, withFields, withHeader, withProperties } from '../../message/message.ts';
import { Reader } from '../../message/reader.ts';
import { readTable, writeTable } from '../../message/table.ts';
import { Writer } from '../../message/writer.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { QueueSettings } from './settings.ts';
import { requeues, type Verdict } from './verdict.ts';

interface Returned {
  readonly queue: { readonly takenCount: number; readonly type: { readonly tracksDeliveries: boolean } };
  readonly entry: Entry;
}

/** The annotations of a requeued message cannot be paged out, so they get less room than a dead letter's. */
const maxAnnotationBytes = (verdict: Verdict): number => (requeues(verdict) ? 4 * 1024 : 32 * 1024);

/** The most that a queue's returned messages may take together, if all had the same annotations. */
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
  const result = withProperties(message, { ...properties, headers });
  return result.bodyOffset <= MAX_ANNOTATED_PROPERTIES_BYTES ? result : message;
}

/** Throws if they are too large. */
export function encodeAnnotations(annotations: FieldTable, verdict: Verdict): Buffer {
  const [encoded, max] = [encode(annotations), maxAnnotationBytes(verdict)];
  if (encoded.length > max) throw resourceError(`the annotations take ${encoded.length} bytes, and may take ${max}`);
  return encoded;
}

/** Annotates the deliveries of quorum queues. Earlier annotations stay, unless there is no room for both. */
export function annotate(deliveries: readonly Returned[], added: Buffer, verdict: Verdict): void {
  // Messages that were returned together share their annotations, which are then merged only once.
  const mergedFrom = new Map<Buffer, Buffer>();
  const mergedWith = (earlier: Buffer): Buffer => {
    const merged = mergedFrom.get(earlier) ?? encode(new Map([...decode(earlier), ...decode(added)]));
    mergedFrom.set(earlier, merged);
    return merged;
  };
  for (const { queue, entry } of deliveries) {
    const count = requeues(verdict) ? queue.takenCount : deliveries.length;
    const room = Math.min(maxAnnotationBytes(verdict), MAX_TOTAL_ANNOTATION_BYTES / count);
    if (!queue.type.tracksDeliveries || added.length > room) continue;
    const merged = entry.annotations && mergedWith(entry.annotations);
    entry.annotations = merged && merged.length <= room ? merged : added;
  }
}

const decode = (encoded: Buffer): FieldTable => readTable(new Reader(encoded));

function encode(table: FieldTable): Buffer {
  const writer = new Writer();
  writeTable(writer, table);
  return ownCopyOf(writer.take());
}
