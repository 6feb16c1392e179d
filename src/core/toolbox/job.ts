import { BrokerError, connectionForced } from '../../message/errors.ts';
import type { Clock, Timer } from '../../runtime/clock.ts';
import { inBackground, reportBug } from '../../runtime/error-boundary.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Logger } from '../../runtime/logger.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { ScannedMessage } from '../queue/scan.ts';
import type { WorkQueue } from '../queue/work-queue.ts';
import type { VhostClient } from '../vhost/caller.ts';
import type { Subject } from './fields.ts';
import type { Groups } from './groups.ts';
import type { JobReport, Progress, SkipReason } from './report.ts';
import { withRights } from './rights.ts';
import { examine, type Selection, unlessTooLarge } from './selection.ts';
import type { Transfer } from './transfer.ts';

/** In the scheduler's units. */
const TRANSFER_UNITS = 20;
const BYTES_PER_UNIT = 1024;
/** How long a job waits at its end for consumers to return the messages that match. */
export const HELD_WAIT_MS = 2000;
const MAX_HELD = { count: 10_000, bytes: 16 * 1024 * 1024 };
const POLL_MS = 100;
/** Timers are late by up to about this much, which a job with a rate makes up for. */
const MAX_BURST_MS = 20;

export interface JobPlan {
  readonly selection: Selection;
  /** A job without it only counts. */
  readonly transfer?: Transfer | undefined;
  readonly groups?: Groups | undefined;
  readonly limit?: number | undefined;
  /** Messages a second. */
  readonly rate?: number | undefined;
  /** Whether it takes the messages that consumers return within `HELD_WAIT_MS`. */
  readonly waitsForHeld: boolean;
}

export interface JobHost {
  /** Monotonic. */
  readonly clock: Clock;
  readonly logger: Logger;
  /** Why publishers are blocked, if they are. A job that adds messages then waits as they do. */
  checkPublishing(): string | undefined;
}

/**
 * One pass over a source. It may be ended at any moment: it then takes no further step, and its state changes once all
 * that it has done is stored.
 */
export class Job implements VhostClient {
  readonly progress: Progress = { examined: 0, matched: 0, done: 0, skipped: {} };
  /** It never rejects. */
  readonly ended: Promise<void>;
  /** What has stopped the job. */
  error: unknown = undefined;
  private state: JobReport['state'] = 'running';
  private isOver = false;
  private waitingFor: string | undefined = undefined;
  private readonly total: number | undefined;
  private readonly held = new Set<Subject>();
  private heldBytes = 0;
  private nextStepMs = -Infinity;
  private sleeping: { readonly timer: Timer; wake(): void } | undefined = undefined;
  private onEnded = (): void => {};

  constructor(
    private readonly plan: JobPlan,
    private readonly host: JobHost,
  ) {
    const { vhost, source, span } = plan.selection;
    if (!vhost.isOpen) throw connectionForced(`vhost '${vhost.name}' is down`);
    this.total = span.ids?.length ?? source.total;
    this.ended = new Promise((resolve) => {
      this.onEnded = resolve;
    });
    vhost.clients.add(this);
    this.run().then(
      () => this.end('done'),
      (error) => this.end('stopped', error),
    );
  }

  get report(): JobReport {
    const { progress, state, plan } = this;
    return {
      state,
      reason: state === 'stopped' ? reasonOf(this.error) : null,
      waiting_for: (state === 'running' && this.waitingFor) || null,
      total: this.total ?? null,
      ...progress,
      skipped: { ...progress.skipped },
      targets: [...(plan.transfer?.sent ?? [])].map(([queue, { count }]) => ({ queue, count })),
      ...(plan.groups?.report ?? { groups: null, ungrouped: 0 }),
    };
  }

  cancel(): void {
    this.end('cancelled');
  }

  drain(): void {
    this.end('stopped', connectionForced(`vhost '${this.plan.selection.vhost.name}' was stopped`));
  }

  dismiss(): void {
    this.drain();
  }

  private get mayGoOn(): boolean {
    return !this.isOver && this.progress.done < (this.plan.limit ?? Infinity);
  }

  private async run(): Promise<void> {
    const { selection, transfer, groups } = this.plan;
    const { progress } = this;
    for await (const { subject, matches } of examine(selection)) {
      if (this.isOver) return;
      progress.examined++;
      if (matches === undefined) this.skip('too_large');
      if (!matches) continue;
      progress.matched++;
      if (transfer) await this.take(subject, transfer);
      else if (groups && !unlessTooLarge(() => groups.add(subject) ?? true)) this.skip('too_large');
      else progress.done++;
      if (!this.mayGoOn) return;
    }
    if (transfer?.takesFrom) await this.takeHeld(transfer, transfer.takesFrom);
  }

  private async take(subject: Subject, transfer: Transfer): Promise<void> {
    const { state, message } = subject.found;
    if (state === 'ready' || !transfer.takesFrom) return this.apply(subject, transfer);
    const hasRoom = this.held.size < MAX_HELD.count && this.heldBytes < MAX_HELD.bytes;
    if (state === 'delayed') return this.skip('retrying');
    this.skip('held');
    if (!hasRoom || !this.plan.waitsForHeld || transfer.plan.isDryRun) return;
    this.held.add(subject);
    this.heldBytes += message.bytes.length;
  }

  /** Each counts as skipped until it has come back. */
  private async takeHeld(transfer: Transfer, queue: WorkQueue): Promise<void> {
    const { held, host } = this;
    const scanner = queue.ensureScanner();
    for (const { found } of held) scanner.claim(found as ScannedMessage);
    for (const endMs = host.clock.nowMs() + HELD_WAIT_MS; held.size > 0; await this.sleep(POLL_MS)) {
      const isLastLook = host.clock.nowMs() >= endMs;
      for (const subject of held) {
        const found = subject.found as ScannedMessage;
        if (!this.mayGoOn) return;
        if (scanner.isHeld(found)) continue;
        this.skip('held', -1);
        await this.apply(subject, transfer);
        held.delete(subject);
        scanner.release(found);
      }
      this.waitingFor = 'consumers to return the messages that they hold';
      queue.advance();
      if (isLastLook || held.size === 0) return;
    }
  }

  private async apply(subject: Subject, transfer: Transfer): Promise<void> {
    const { source, authorize } = this.plan.selection;
    if (!transfer.plan.isDryRun) await this.untilAllowed(transfer);
    subject.units += TRANSFER_UNITS + Math.floor(subject.found.message.bytes.length / BYTES_PER_UNIT);
    await withRights(authorize, (access) => {
      if (this.isOver) return;
      source.check(access);
      const reason = transfer.apply(subject, access);
      if (reason) return this.skip(reason);
      this.progress.done++;
      const { rate } = this.plan;
      if (rate) this.nextStepMs = Math.max(this.nextStepMs, this.host.clock.nowMs() - MAX_BURST_MS) + 1000 / rate;
    });
  }

  /** A delete goes on under an alarm, because it is a way to make room. */
  private async untilAllowed({ plan: { action } }: Transfer): Promise<void> {
    const { host } = this;
    const { journal } = this.plan.selection.vhost;
    while (!this.isOver) {
      const alarm = action === 'delete' ? undefined : host.checkPublishing();
      this.waitingFor = alarm && `publishing to be allowed again: ${alarm}`;
      if (this.nextStepMs > host.clock.nowMs()) await this.sleep(this.nextStepMs - host.clock.nowMs());
      else if (alarm) await this.sleep(POLL_MS);
      else if (!journal.congested) return;
      else {
        if (journal.isFailing) this.waitingFor = 'the store, which cannot be written';
        await journal.untilRoom();
      }
    }
  }

  private skip(reason: SkipReason, count = 1): void {
    const { skipped } = this.progress;
    skipped[reason] = (skipped[reason] ?? 0) + count;
    if (skipped[reason] === 0) delete skipped[reason];
  }

  private async sleep(ms: number): Promise<void> {
    const { clock } = this.host;
    if (this.isOver) return;
    await new Promise<void>((wake) => {
      this.sleeping = { timer: clock.at(clock.nowMs() + ms, wake), wake };
    });
  }

  private end(state: JobReport['state'], error?: unknown): void {
    if (this.isOver) return;
    const { selection, transfer } = this.plan;
    this.isOver = true;
    this.error = error;
    if (error !== undefined && !isExpected(error)) reportBug(this.host.logger, error);
    this.sleeping?.timer.cancel();
    this.sleeping?.wake();
    for (const { found } of this.held) transfer?.takesFrom?.ensureScanner().release(found as ScannedMessage);
    if (this.held.size > 0 && selection.vhost.isOpen) transfer?.takesFrom?.advance();
    this.held.clear();
    selection.vhost.clients.delete(this);
    inBackground(this.host.logger, this.store(state));
  }

  private async store(state: JobReport['state']): Promise<void> {
    const { selection, transfer } = this.plan;
    try {
      if (transfer && !transfer.plan.isDryRun && this.progress.done > 0) await selection.vhost.journal.flush();
      this.state = state;
    } catch (error) {
      this.error = connectionForced(`what the job has done could not be stored yet: ${errorText(error)}`);
      this.state = 'stopped';
    }
    this.onEnded();
  }
}

/** A refused login is an error of the HTTP API's, which has a status. */
function isExpected(error: unknown): boolean {
  return error instanceof BrokerError || error instanceof InvalidInput || Object(error).status !== undefined;
}

function reasonOf(error: unknown): string {
  if (error instanceof BrokerError) return error.detail;
  return isExpected(error) ? errorText(error) : "an internal error. See the broker's log";
}
