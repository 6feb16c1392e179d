import { BrokerError, connectionForced } from '../../message/errors.ts';
import type { Clock, Timer } from '../../runtime/clock.ts';
import { inBackground, reportBug } from '../../runtime/error-boundary.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Logger } from '../../runtime/logger.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { VhostClient } from '../vhost/caller.ts';
import { ClaimedMessages } from './claimed-messages.ts';
import type { Subject } from './fields.ts';
import type { Groups } from './groups.ts';
import type { JobReport, Progress, SkipReason } from './report.ts';
import { withRights } from './rights.ts';
import { examine, type Selection } from './selection.ts';
import type { Transfer } from './transfer.ts';

/** In the scheduler's units. */
const TRANSFER_UNITS = 20;
const BYTES_PER_UNIT = 1024;
/** How long a job waits at its end for consumers to return the messages that match. */
const HELD_WAIT_MS = 2000;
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
  private readonly claimed: ClaimedMessages | undefined;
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
    const { transfer, waitsForHeld } = plan;
    if (waitsForHeld && transfer?.takesFrom && !transfer.plan.isDryRun)
      this.claimed = new ClaimedMessages(transfer.takesFrom);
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
    const span = { ...selection.span, onMissed: (count: number) => this.skip('requeued', count) };
    for await (const { subject, matches, group } of examine({ ...selection, span })) {
      if (this.isOver) return;
      progress.examined++;
      if (matches === undefined) this.skip('too_large');
      if (!matches) continue;
      progress.matched++;
      if (transfer) await this.take(subject, transfer);
      else progress.done++;
      groups?.add(group);
      if (!this.mayGoOn) return;
    }
    if (transfer && this.claimed) await this.takeHeld(transfer, this.claimed);
  }

  /** A message is claimed before any wait, in which a consumer could get it and return it. */
  private async take(subject: Subject, transfer: Transfer): Promise<void> {
    const { claimed } = this;
    if (claimed && !claimed.isFull) claimed.add(subject);
    const reason = transfer.isHeld(subject) ? 'held' : await this.apply(subject, transfer);
    if (reason) this.skip(reason);
    if (reason !== 'held') claimed?.release(subject);
  }

  /** Each counts as skipped until it has come back. */
  private async takeHeld(transfer: Transfer, claimed: ClaimedMessages): Promise<void> {
    const { clock } = this.host;
    const { scheduler } = this.plan.selection.vhost;
    for (const endMs = clock.nowMs() + HELD_WAIT_MS; !claimed.isEmpty; await this.sleep(POLL_MS)) {
      const isLastLook = clock.nowMs() >= endMs;
      for (const subject of claimed.all) {
        if (transfer.isHeld(subject)) continue;
        await scheduler.reserve(transferUnitsOf(subject));
        if (!this.mayGoOn) return;
        const reason = await this.apply(subject, transfer);
        this.skip('held', -1);
        if (reason) this.skip(reason);
        claimed.release(subject);
      }
      this.waitingFor = 'consumers to return the messages that they hold';
      if (isLastLook || claimed.isEmpty || !this.mayGoOn) return;
    }
  }

  /** Returns why the message stays, if it does. */
  private async apply(subject: Subject, transfer: Transfer): Promise<SkipReason | undefined> {
    const { source, authorize } = this.plan.selection;
    if (!transfer.plan.isDryRun) await this.untilAllowed(transfer);
    subject.units += transferUnitsOf(subject);
    return withRights(authorize, (access) => {
      if (this.isOver) return undefined;
      source.check(access);
      const reason = transfer.apply(subject, access);
      if (reason) return reason;
      this.progress.done++;
      const { rate } = this.plan;
      if (rate) this.nextStepMs = Math.max(this.nextStepMs, this.host.clock.nowMs() - MAX_BURST_MS) + 1000 / rate;
      return undefined;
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
    const { claimed } = this;
    this.isOver = true;
    this.error = error;
    if (error !== undefined && !isExpected(error)) reportBug(this.host.logger, error);
    this.sleeping?.timer.cancel();
    this.sleeping?.wake();
    for (const subject of claimed?.all ?? []) claimed?.release(subject);
    this.plan.selection.vhost.clients.delete(this);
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

const transferUnitsOf = ({ found }: Subject): number =>
  TRANSFER_UNITS + Math.floor(found.message.bytes.length / BYTES_PER_UNIT);

/** A refused login is an error of the HTTP API's, which has a status. */
function isExpected(error: unknown): boolean {
  return error instanceof BrokerError || error instanceof InvalidInput || Object(error).status !== undefined;
}

function reasonOf(error: unknown): string {
  if (error instanceof BrokerError) return error.detail;
  return isExpected(error) ? errorText(error) : "an internal error. See the broker's log";
}
