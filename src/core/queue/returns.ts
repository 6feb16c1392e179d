// What a quorum queue remembers of a message's earlier deliveries, and shows in the next.
import { ownCopyOf } from '../../message/bytes.ts';
import { resourceError } from '../../message/errors.ts';
import { type FieldTable, field } from '../../message/field.ts';
import { type Message, propertiesOf, withHeader, withProperties } from '../../message/message.ts';
import { Reader } from '../../message/reader.ts';
import { readTable, writeTable } from '../../message/table.ts';
import { Writer } from '../../message/writer.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { QueueSettings } from './settings.ts';
import { requeues, type Verdict } from './verdict.ts';

/** The annotations of a requeued message cannot be paged out, so they get less room than a dead letter's. */
const maxAnnotationBytes = (verdict: Verdict): number => (requeues(verdict) ? 4 * 1024 : 32 * 1024);

/** What counts towards the delivery limit. */
export function countedReturns({ returns, failures }: Entry, { countsEveryReturn }: QueueSettings): number {
  return countsEveryReturn ? Math.max(returns, failures) : failures;
}

export function withReturns(stored: Message, entry: Entry, settings: QueueSettings): Message {
  const { returns, failures } = entry;
  if (returns === 0 && failures === 0) return stored;
  const count = countedReturns(entry, settings);
  let message: Message = { ...annotated(stored, entry), deliveryCount: failures };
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

/** Throws if they are too large. */
export function encodeAnnotations(annotations: FieldTable, verdict: Verdict): Buffer {
  const [encoded, max] = [encode(annotations), maxAnnotationBytes(verdict)];
  if (encoded.length > max) throw resourceError(`the annotations take ${encoded.length} bytes, and may take ${max}`);
  return encoded;
}

/** The earlier annotations stay, unless there is no room for both. */
export function annotate(entry: Entry, added: Buffer, verdict: Verdict): void {
  const merged = entry.annotations && encode(new Map([...decode(entry.annotations), ...decode(added)]));
  entry.annotations = merged && merged.length <= maxAnnotationBytes(verdict) ? merged : added;
}

const decode = (encoded: Buffer): FieldTable => readTable(new Reader(encoded));

function encode(table: FieldTable): Buffer {
  const writer = new Writer();
  writeTable(writer, table);
  return ownCopyOf(writer.take());
}
