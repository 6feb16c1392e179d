import type { Socket } from 'node:net';
import { LOW_ON_DISK } from '../core/broker/gauges.ts';
import { DeadlineTimer } from '../runtime/clock.ts';
import { inBackground } from '../runtime/error-boundary.ts';
import { nextTurn } from '../runtime/real-time.ts';
import { errorText } from '../runtime/startup-error.ts';
import { VERSION } from '../runtime/version.ts';
import { StoreDamaged } from '../storage/damage.ts';
import type { Snapshot } from '../storage/engine.ts';
import { BackupWriter } from '../storage/maintenance/backup/writer.ts';
import type { ApiRequest } from './api-request.ts';
import { HttpError } from './errors.ts';

/** How long a reader may take over one block. */
const MAX_STALL_MS = 60_000;
const CHECK_EVERY_MS = 1000;
const LOGIN_ENDED = 'its user was changed or deleted, or its token has expired';

type Controller = ReadableStreamDefaultController<Uint8Array>;

/**
 * Sends a snapshot as the body of a response, and reads a page only when the socket has taken the one before.
 *
 * Invariants:
 * - The snapshot is closed as soon as the backup has ended, in whatever way, without waiting for the reader.
 * - The response ends properly only after the last block. After a failure the connection is cut, so that any HTTP client
 *   reports an error.
 */
export class BackupDownload {
  readonly body: ReadableStream<Uint8Array>;
  private readonly writer: BackupWriter;
  private readonly socket: Socket;
  private readonly timer: DeadlineTimer;
  private readonly logFields: object;
  private lastProgressMs: number;
  private hasEnded = false;
  private failure: string | undefined;
  private hasSentFailure = false;
  private isCancelled = false;

  constructor(
    private readonly request: ApiRequest,
    private readonly snapshot: Snapshot,
    private readonly onEnded: () => void,
  ) {
    const { clocks, logger, settings } = request.broker;
    this.writer = new BackupWriter(snapshot);
    this.socket = request.hono.env.incoming.socket;
    this.logFields = { user: request.user.name, peer: this.socket.remoteAddress };
    this.lastProgressMs = clocks.monotonic.nowMs();
    this.timer = new DeadlineTimer(clocks.monotonic, () => this.check());
    this.timer.fireIn(CHECK_EVERY_MS);
    const takenAt = new Date(clocks.message.nowMs()).toISOString();
    const start = this.writer.start({ takenAt, node: settings.nodeName, leveret: VERSION });
    this.body = new ReadableStream(
      {
        start: (controller) => controller.enqueue(start),
        pull: (controller) => this.sendNext(controller),
        cancel: () => {
          this.isCancelled = true;
        },
      },
      { highWaterMark: 0 },
    );
    logger.info(this.logFields, 'Backup started');
    request.afterAnswer(() => {
      this.end('the connection closed');
      this.timer.cancel();
    });
  }

  private async sendNext(controller: Controller): Promise<void> {
    // A store in memory answers within the same turn, and other clients must get theirs.
    await nextTurn();
    // Erroring the stream instead would drop the unsent blocks, and the server library would print the error.
    if (this.hasSentFailure) return this.socket.destroySoon();
    const block = await this.nextBlock();
    if (this.isCancelled) return;
    this.lastProgressMs = this.request.broker.clocks.monotonic.nowMs();
    controller.enqueue(block);
    if (!this.writer.isComplete) return;
    this.end();
    controller.close();
  }

  private async nextBlock(): Promise<Buffer> {
    if (this.failure === undefined) {
      try {
        this.request.authorize();
        return await this.writer.next();
      } catch (error) {
        if (error instanceof StoreDamaged) this.request.broker.store.health.noteDamage(error.finding);
        this.end(error instanceof HttpError ? LOGIN_ENDED : errorText(error));
      }
    }
    this.hasSentFailure = true;
    return this.writer.failure(this.failure as string);
  }

  private check(): void {
    const { alarms, clocks } = this.request.broker;
    if (clocks.monotonic.nowMs() - this.lastProgressMs >= MAX_STALL_MS) {
      this.end(`its reader took nothing for ${MAX_STALL_MS / 1000} s`);
      this.socket.destroy();
      return;
    }
    if (this.snapshot.delaysCompaction && alarms.reason?.includes(LOW_ON_DISK))
      this.end('the disk is nearly full, and the snapshot kept the space of deleted messages from being freed');
    this.timer.fireIn(CHECK_EVERY_MS);
  }

  private end(failure?: string): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.failure = failure;
    const { logger } = this.request.broker;
    const fields = { ...this.logFields, records: this.writer.records };
    if (failure === undefined) logger.info(fields, 'Backup sent');
    else logger.warn({ ...fields, cause: failure }, 'Backup failed');
    inBackground(logger, this.snapshot.close());
    this.onEnded();
  }
}
