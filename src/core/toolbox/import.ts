import type { Access } from '../../auth/access.ts';
import { admit, checkBodySize } from '../../message/admission.ts';
import { BrokerError, connectionForced, preconditionFailed } from '../../message/errors.ts';
import type { Message } from '../../message/message.ts';
import { withoutWillDelay } from '../../message/mqtt-facts.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Broker } from '../broker/broker.ts';
import type { Queue } from '../queue/queue.ts';
import { Stream } from '../stream/stream.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import { type NewCheckpoint, withCheckpoint } from './checkpoint.ts';
import { parseLine } from './line-format.ts';
import { type Authorize, checkAddress, withRights, writableQueue } from './rights.ts';

/** The messages of one import are stored in one batch, so their number is limited. A file takes many. */
export const MAX_IMPORT_LINES = 2000;
/** In the scheduler's units. */
const LINE_UNITS = 20;
const CHARS_PER_UNIT = 256;

export interface ImportRequest {
  readonly lines: readonly string[];
  /** The number of the first line in its file, for errors. */
  readonly firstLine: number;
  /** Takes the place of the queues that the lines name. */
  readonly queue: string | undefined;
  readonly isDryRun: boolean;
  /** Needs `queue`. */
  readonly checkpoint?: NewCheckpoint | undefined;
  /** The offset for the first line, if its queue is a stream without partitions that has not reached it. */
  readonly offset?: number | undefined;
}

export interface Imported {
  readonly imported: number;
  /** If an offset was asked for: the one that the first line got. */
  readonly offset?: number;
  /** Set if a queue was full. That line and the later ones are not imported. */
  readonly stopped?: { readonly line: number; readonly reason: string };
}

interface Incoming {
  readonly line: number;
  readonly queue: Queue;
  readonly message: Message;
}

/** Checks all lines, and then puts their messages straight into their queues, in one batch. */
export async function importLines(
  broker: Broker,
  vhost: VirtualHost,
  { lines, firstLine, queue, isDryRun, checkpoint, offset }: ImportRequest,
  authorize: Authorize,
): Promise<Imported> {
  if (lines.length > MAX_IMPORT_LINES) throw new InvalidInput(`one request takes at most ${MAX_IMPORT_LINES} lines`);
  const checkAlarms = (): void => {
    const alarm = isDryRun ? undefined : broker.checkPublishing();
    if (alarm) throw connectionForced(`nothing was imported, because publishers are blocked: ${alarm}`);
  };
  checkAlarms();
  const incoming: Incoming[] = [];
  for (const [index, text] of lines.entries()) {
    if (text.trim() === '') continue;
    const line = firstLine + index;
    await vhost.scheduler.reserve(LINE_UNITS + Math.floor(text.length / CHARS_PER_UNIT));
    const found = await withRights(authorize, (access) => incomingOf(broker, vhost, text, queue, access)).catch(
      (error) => {
        throw atLine(line, error);
      },
    );
    // A checkpoint must not outlast the messages that it counts, so transient ones are stored too. Their bytes stay.
    incoming.push({ line, ...found, ...(checkpoint && { message: { ...found.message, persistent: true } }) });
  }
  if (isDryRun) return { imported: incoming.length };

  await vhost.journal.untilRoom();
  return withRights(authorize, (access) => {
    checkAlarms();
    if (!vhost.isOpen) throw connectionForced(`nothing was imported, because vhost '${vhost.name}' is down`);
    if (offset !== undefined && !access.user.hasTag('administrator'))
      throw preconditionFailed('an offset needs the tag administrator');
    // A queue may have been deleted and declared again during the waits.
    const names = new Set(incoming.map(({ queue }) => queue.name));
    const queues = new Map([...names].map((name) => [name, writableQueue(vhost, name, access)]));
    const current = incoming.map((one) => ({ ...one, queue: queues.get(one.queue.name) as Queue }));
    const enqueue = (): Imported => ({ ...skipTo(offset, current[0]?.queue), ...enqueueAll(vhost, current, access) });
    if (!checkpoint || queue === undefined) return enqueue();
    return withCheckpoint(vhost, writableQueue(vhost, queue, access), checkpoint, enqueue);
  });
}

function incomingOf(
  { settings }: Broker,
  vhost: VirtualHost,
  text: string,
  target: string | undefined,
  access: Access,
): Omit<Incoming, 'line'> {
  const { queue, submission, hasDied } = parseLine(text, target);
  const { user } = access;
  const { userId = user.name } = submission.summary;
  checkBodySize(submission.bodyBytes, settings.maxBodyBytes);
  checkAddress(vhost, submission, access);
  if (userId !== user.name && !user.hasTag('impersonator', 'administrator'))
    throw preconditionFailed(`its user_id is '${userId}', which needs the tag impersonator or administrator`);
  const admitted = admit(submission, vhost.clock.nowMs());
  // A replay trusts the death headers that the broker wrote, and a delayed will is retained without a check of its
  // topic. So no ordinary user may claim either.
  const message = user.hasTag('administrator')
    ? { ...admitted, hasDied }
    : { ...admitted, mqtt: withoutWillDelay(admitted.mqtt) };
  return { queue: writableQueue(vhost, queue, access), message };
}

function skipTo(offset: number | undefined, queue: Queue | undefined): Pick<Imported, 'offset'> {
  if (offset === undefined || !(queue instanceof Stream) || queue.settings.partitions > 1) return {};
  const partition = queue.partition(0);
  partition.skipTo(offset);
  return { offset: partition.next };
}

function enqueueAll(vhost: VirtualHost, incoming: Incoming[], { user }: Access): Imported {
  for (const [index, { line, queue, message }] of incoming.entries()) {
    if (!queue.hasRoomFor(queue.sizeOf(message)))
      return { imported: index, stopped: { line, reason: `${queue.subject} is at its length limit` } };
    vhost.tap.trace?.published(message, user.name, []);
    vhost.budget.noteAllocation(message.bytes.length);
    vhost.dispatcher.enqueue(message, [queue], vhost.clock.nowMs(), undefined);
  }
  return { imported: incoming.length };
}

function atLine(line: number, error: unknown): unknown {
  // The JSON parser counts from the start of this one line.
  if (error instanceof InvalidInput) return new InvalidInput(`line ${line}: ${error.message.replace('line 1, ', '')}`);
  return error instanceof BrokerError ? new BrokerError(error.kind, `line ${line}: ${error.detail}`) : error;
}
