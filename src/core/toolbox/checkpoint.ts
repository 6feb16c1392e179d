// Lets a series of imports into one queue go on after an interruption, with no message stored twice.
import { preconditionFailed } from '../../message/errors.ts';
import type { ImportCheckpoint } from '../../storage/catalog/definitions.ts';
import type { Broker } from '../broker/broker.ts';
import type { Queue } from '../queue/queue.ts';
import type { VirtualHost } from '../vhost/vhost.ts';

const MAX_NOTE_BYTES = 256 * 1024;

export interface NewCheckpoint {
  /** The revision that the importer last saw, or 0 if the queue had no checkpoint. */
  readonly replaces: number;
  readonly note: string;
}

export function checkpointOf(vhost: VirtualHost, queue: Queue): ImportCheckpoint | undefined {
  return vhost.store.definitions.checkpointOf(queue.name);
}

/** Runs `enqueue` and writes the checkpoint in one batch. A request that comes twice, or too late, stores nothing. */
export function withCheckpoint<Outcome extends { imported: number }>(
  vhost: VirtualHost,
  queue: Queue,
  { replaces, note }: NewCheckpoint,
  enqueue: () => Outcome,
): Outcome {
  const revision = checkpointOf(vhost, queue)?.revision ?? 0;
  if (Buffer.byteLength(note) > MAX_NOTE_BYTES)
    throw preconditionFailed(`a checkpoint's note has at most ${MAX_NOTE_BYTES} bytes`);
  if (replaces !== revision)
    throw preconditionFailed(
      `another import has changed ${queue.subject}: its revision is ${revision}, not ${replaces}`,
    );
  const outcome = enqueue();
  vhost.store.definitions.putCheckpoint(queue.definition, { revision: revision + 1, imported: outcome.imported, note });
  // `x-expires` must not delete a queue while it is being filled.
  queue.noteUse();
  return outcome;
}

/** Why an import would now refuse a message with a body of this size. Undefined if it would take it. */
export function refusalOf(broker: Broker, queue: Queue, bodyBytes: number): string | undefined {
  const { maxBodyBytes } = broker.settings;
  const alarm = broker.checkPublishing();
  if (alarm) return `publishers are blocked: ${alarm}`;
  if (bodyBytes > maxBodyBytes) return `a message has ${bodyBytes} bytes, and max_message_size is ${maxBodyBytes}`;
  return queue.hasRoomFor({ count: 1, bytes: bodyBytes }) ? undefined : `${queue.subject} is at its length limit`;
}
