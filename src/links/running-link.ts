import { isDeepStrictEqual } from 'node:util';
import type { Broker } from '../core/broker/broker.ts';
import { textWithoutSecrets } from '../runtime/secrets.ts';
import { errorText } from '../runtime/startup-error.ts';
import { Attempt, type AttemptHost } from './attempt.ts';
import { Backoff } from './backoff.ts';
import type { LinkMemory } from './forwarder.ts';
import type { LinkKind, LinkOptions, LinkPlan, LinkStatus } from './kind.ts';
import { isOwnedByAdministrator } from './owners.ts';
import { STOPPED, sleep } from './waits.ts';

const MIN_WAIT_MS = 100;
const MAX_WAIT_MS = 30_000;
/** A link that has run this long starts its back-off afresh. */
const STABLE_MS = 10_000;
/** In the scheduler's units. Thousands of links may start, or try again, at one moment. */
const ATTEMPT_UNITS = 500;
const MAX_REASON_CHARS = 1000;
const IDLE = 'it has a remote end, and this broker dials none. Give the option remoteLinks or the flag --remote-links';

/** What all the links of a broker share. */
export interface LinkContext extends Omit<LinkOptions, 'isInMemory'> {
  readonly broker: Broker;
  readonly memory: LinkMemory;
}

/** Runs one plan: it starts an attempt, and after each failure another, until it is stopped. */
export class RunningLink implements AttemptHost {
  readonly broker: Broker;
  readonly memory: LinkMemory;
  readonly changeCatalog: LinkOptions['changeCatalog'];
  /** Resolves when its last attempt has closed its ends. */
  readonly done: Promise<void>;
  private readonly hadAdministrator: boolean;
  private state: LinkStatus['state'] = 'starting';
  private reason: string | undefined = undefined;
  private sinceMs: number;
  private runningSinceMs = Infinity;
  private attempt: Attempt | undefined = undefined;
  private readonly backoff: Backoff;
  private readonly stopper = new AbortController();

  /** It starts once the link that it replaces is done, so that two never consume at once. */
  constructor(
    { broker, memory, dialsRemotes, changeCatalog }: LinkContext,
    readonly kind: LinkKind,
    readonly vhost: string,
    readonly plan: LinkPlan,
    predecessor?: Promise<void>,
  ) {
    this.broker = broker;
    this.memory = memory;
    this.hadAdministrator = isOwnedByAdministrator(broker, plan.owner);
    this.changeCatalog = changeCatalog;
    this.sinceMs = broker.clocks.message.nowMs();
    this.backoff = new Backoff(Math.max(plan.reconnectDelayMs, MIN_WAIT_MS), MAX_WAIT_MS);
    const isIdle = !dialsRemotes && plan.uris.some(({ address }) => address);
    if (isIdle) this.setState('idle', IDLE);
    else this.emit('status');
    this.done = Promise.resolve(predecessor).then(() => (isIdle ? undefined : this.run()));
  }

  get status(): LinkStatus {
    const kind = this.kind.name;
    const { vhost, state, reason, sinceMs, attempt } = this;
    const { name, facts, owner } = this.plan;
    const details = { ...facts, ...(attempt && !attempt.isOver && attempt.details()) };
    return { kind, vhost, name, state, reason, sinceMs, owner: 'name' in owner ? owner.name : undefined, details };
  }

  /** Whether it may go on running for this plan. */
  fits({ settings, owner }: LinkPlan): boolean {
    const before = [this.plan.settings, this.plan.owner, this.hadAdministrator];
    return isDeepStrictEqual(before, [settings, owner, isOwnedByAdministrator(this.broker, owner)]);
  }

  stop(): Promise<void> {
    this.stopper.abort(STOPPED);
    this.attempt?.finish();
    return this.done;
  }

  /** Stops it, with no link to take its place. */
  async remove(): Promise<void> {
    const { linkParameters, logger } = this.broker;
    const { place } = this.plan;
    this.emit('removed');
    await this.stop();
    if (!place || linkParameters.positionOf(place) === undefined) return;
    await this.changeCatalog(async () => linkParameters.setPosition(place, undefined)).catch((error) =>
      logger.warn(
        { vhost: this.vhost, link: this.plan.name, cause: errorText(error) },
        "A link's record is left behind",
      ),
    );
  }

  noteRunning(): void {
    this.runningSinceMs = this.broker.clocks.monotonic.nowMs();
    this.setState('running', undefined);
  }

  async waitAfter(failure: unknown, signal: AbortSignal): Promise<boolean> {
    const clock = this.broker.clocks.monotonic;
    if (signal.aborted) return false;
    if (clock.nowMs() - this.runningSinceMs >= STABLE_MS) this.backoff.reset();
    this.runningSinceMs = Infinity;
    this.setState('down', textWithoutSecrets(errorText(failure)).slice(0, MAX_REASON_CHARS));
    return this.plan.reconnectDelayMs > 0 && sleep(clock, this.backoff.nextMs(), signal);
  }

  private async run(): Promise<void> {
    const { signal } = this.stopper;
    for (;;) {
      await this.broker.store.scheduler.reserve(ATTEMPT_UNITS);
      if (signal.aborted) return;
      const attempt = new Attempt(this);
      this.attempt = attempt;
      this.plan.start(attempt).then(
        () => attempt.isOver || this.noteRunning(),
        (error) => attempt.fail(error),
      );
      const failure = await attempt.ended;
      if (failure === undefined || !(await this.waitAfter(failure, signal))) return;
    }
  }

  /** A link that keeps failing in the same way is logged once. */
  private setState(state: LinkStatus['state'], reason: string | undefined): void {
    if (state === this.state && reason === this.reason) return;
    const { logger, clocks } = this.broker;
    this.state = state;
    this.reason = reason;
    this.sinceMs = clocks.message.nowMs();
    const fields = { vhost: this.vhost, kind: this.kind.name, link: this.plan.name };
    if (state === 'running') logger.info(fields, 'A link is running');
    else logger.warn({ ...fields, cause: reason }, state === 'idle' ? 'A link is left idle' : 'A link is down');
    this.emit('status');
  }

  private emit(what: 'status' | 'removed'): void {
    const { broker, kind } = this;
    if (!broker.events) return;
    const { status, ...fields } = kind.eventFieldsOf(this.status);
    broker.events.emit(`${kind.eventPrefix}.${what}`, what === 'status' ? { ...fields, status } : fields);
  }
}
