import type { Imported } from '../../core/toolbox/import.ts';
import { rawLineOf } from '../../core/toolbox/line-format.ts';
import { bodySize } from '../../message/message.ts';
import type { ImportCheckpoint } from '../../storage/catalog/definitions.ts';
import type { Delivery } from '../delivery.ts';
import { type Api, ApiRefusal } from './api.ts';
import { type Note, offsetIn, type Position, positionAfter } from './position.ts';
import { LeftAtSource, type QueueName } from './report.ts';

export interface TargetState {
  readonly checkpoint: ImportCheckpoint | null;
  readonly messages: number;
  readonly consumers: number;
  /** Why Leveret would refuse the next message. */
  readonly refusal: string | null;
}

/** A batch, and for each of its messages the key that the position keeps. */
export type Keyed = readonly (readonly [delivery: Delivery, key: string])[];

/** Leveret has stored the messages before this one, and takes no more. */
export class Refused extends LeftAtSource {
  constructor(
    readonly delivery: Delivery,
    reason: string,
  ) {
    super(reason);
  }
}

const routeOf = ({ vhost, name }: QueueName): string =>
  `/import/${encodeURIComponent(vhost)}?queue=${encodeURIComponent(name)}`;

export function targetStateOf(api: Api, queue: QueueName, bodyBytes = 0): Promise<TargetState> {
  return api.get(`${routeOf(queue)}&body_bytes=${bodyBytes}`);
}

/** Undefined if no migration has written to the queue. */
export function positionIn({ checkpoint }: TargetState): Position | undefined {
  if (!checkpoint?.note.startsWith('{"before":')) return undefined;
  return positionAfter(JSON.parse(checkpoint.note), checkpoint.imported);
}

/** Stores messages in one queue of Leveret, each batch together with the position after it. */
export class TargetQueue {
  /** A stream: how much higher the latest batch's offsets are in Leveret than at the source. */
  shift = 0;

  constructor(
    private readonly api: Api,
    private readonly queue: QueueName,
    private revision: number,
    public position: Position,
    private readonly onStored: (count: number) => void,
  ) {}

  /** Resolves once the batch is synced. Throws `Refused` if only a part of it is. */
  async store(batch: Keyed): Promise<void> {
    const { imported, reason } = await this.storeUpToFault(batch);
    const [refused] = batch[imported] ?? [];
    if (!refused) return;
    await this.save({ refusedBytes: bodySize(refused.message) });
    throw new Refused(refused, `Leveret refused a message, so it and those behind it stay at the source: ${reason}`);
  }

  /** As `store`, but resolves with the error, for a caller that must go on reading from the source. */
  tryStore(batch: Keyed): Promise<Error | undefined> {
    return this.store(batch).then(
      () => undefined,
      (error: Error) => error,
    );
  }

  /** Resolves once the position, and all that Leveret took before, is synced. */
  async save(change?: Partial<Position>): Promise<void> {
    this.position = { ...this.position, ...change };
    await this.send([]);
  }

  private async storeUpToFault(batch: Keyed): Promise<{ imported: number; reason: string | undefined }> {
    try {
      const { imported, stopped } = await this.send(batch);
      return { imported, reason: stopped?.reason };
    } catch (error) {
      const fault = error instanceof ApiRefusal ? faultIn(error) : undefined;
      if (!fault) throw error;
      // One bad line makes Leveret refuse the whole request.
      const before = await this.send(batch.slice(0, fault.index));
      return { imported: before.imported, reason: before.stopped?.reason ?? fault.reason };
    }
  }

  private async send(batch: Keyed): Promise<Imported> {
    const note: Note = { before: this.position, keys: batch.map(([, key]) => key) };
    const lines = batch.map(([{ message, hasDied }]) => rawLineOf({ ...message, hasDied }));
    const body = Buffer.from([JSON.stringify(note), ...lines].join('\n'));
    const offset = this.position.method === 'stream' && note.keys[0] ? offsetIn(note.keys[0]) : undefined;
    const route = `${routeOf(this.queue)}&revision=${this.revision}${offset === undefined ? '' : `&offset=${offset}`}`;
    const outcome = await this.api.post<Imported>(route, body).catch((error) => {
      throw conflictIn(error) ?? error;
    });
    this.revision++;
    if (offset !== undefined) this.shift = (outcome.offset ?? offset) - offset;
    this.position = positionAfter(note, outcome.imported);
    this.onStored(outcome.imported);
    return outcome;
  }
}

/** A revision of 0 means a new queue. Any other means a second run, and the two would meet again at every queue. */
function conflictIn(error: unknown): Error | undefined {
  if (!(error instanceof ApiRefusal)) return undefined;
  const [, subject, revision] = /another import has changed (.*): its revision is (\d+)/s.exec(error.reason) ?? [];
  if (revision === undefined) return undefined;
  if (revision === '0') return new LeftAtSource('it was deleted in Leveret meanwhile, with what it had been brought');
  return new Error(`another run is filling ${subject} too, which may have mixed its order. Let that run finish`);
}

function faultIn({ status, reason }: ApiRefusal): { index: number; reason: string } | undefined {
  if (status === 413) return { index: 0, reason: `${reason}. Raise management.http.max_body_size` };
  const [, line, cause] = /\bline (\d+): (.*)/s.exec(reason) ?? [];
  return cause === undefined ? undefined : { index: Number(line) - 1, reason: cause };
}
