import { randomInt } from 'node:crypto';
import type { Broker } from '../core/broker/broker.ts';
import type { LinkOwner } from '../core/broker/link-parameters.ts';
import type { AmqpUri } from '../protocols/amqp091/client/uri.ts';
import { contain } from '../runtime/error-boundary.ts';
import { errorText } from '../runtime/startup-error.ts';
import { waitAtMost } from '../runtime/wait-at-most.ts';
import type { End } from './ends/end.ts';
import { LocalEnd } from './ends/local-end.ts';
import { openRelayedEnd } from './ends/relayed-end.ts';
import { MAX_BODY_BYTES, RemoteEnd } from './ends/remote-end.ts';
import { Forwarder, type ForwardOptions, type LinkMemory } from './forwarder.ts';
import { checkMayUse, forForwarding, isAdministrator, localUserFor, userOf } from './owners.ts';
import { STOPPED, sleep } from './waits.ts';

/** How long a link that stops waits for the confirms that it is owed. What stays unconfirmed is sent again later. */
const DRAIN_TIMEOUT_MS = 2000;
const LAST_WORK_TIMEOUT_MS = 5000;
/** In the scheduler's units. */
const CLOSING_UNITS = 200;
const AT_RISK = "it waits until the destination has taken the messages that their queue's delivery limit might drop";

/** The link that an attempt belongs to. */
export interface AttemptHost {
  readonly broker: Broker;
  readonly plan: { readonly owner: LinkOwner; readonly connectionName: string };
  readonly memory: LinkMemory;
  changeCatalog(work: () => Promise<void>): Promise<void>;
  noteRunning(): void;
  /** Shows the link as down, and resolves after its back-off with whether to try again. */
  waitAfter(failure: unknown, signal: AbortSignal): Promise<boolean>;
}

/** One run of a link, from connecting until it fails or is stopped. It closes all that was opened through it. */
export class Attempt {
  readonly broker: Broker;
  /** Resolves when the attempt is over, with the cause if it failed. */
  readonly ended: Promise<unknown>;
  /** What the link's status shows beside its plan's facts. */
  details = (): Record<string, unknown> => ({});
  private resolveEnded = (_cause: unknown): void => {};
  private readonly aborter = new AbortController();
  private readonly ends = new Set<End>();
  private readonly forwarders: Forwarder[] = [];
  private readonly cleanUps: (() => void)[] = [];
  private isFailing = false;
  private lastWork: (() => Promise<void>) | undefined = undefined;

  constructor(private readonly host: AttemptHost) {
    this.broker = host.broker;
    this.ended = new Promise((resolve) => {
      this.resolveEnded = resolve;
    });
  }

  get connectionName(): string {
    return this.host.plan.connectionName;
  }

  get isOver(): boolean {
    return this.aborter.signal.aborted;
  }

  /** Connects to the first of the URIs that answers, starting from a random one. If that end fails, the attempt does. */
  async connect(uris: readonly AmqpUri[]): Promise<End> {
    const end = await this.open(uris);
    void end.ended.then((cause) => cause && this.fail(cause));
    return end;
  }

  /** A forwarder that keeps to the broker's memory limit, and is drained before the ends are closed. */
  forwarder(options: ForwardOptions): Forwarder {
    const { broker, memory } = this.host;
    const forwarder = new Forwarder(options, broker.clocks.monotonic, (error) => this.fail(error), memory);
    if (this.isOver) forwarder.close();
    else this.forwarders.push(forwarder);
    return forwarder;
  }

  /** As `connect`, for an end whose failure does not end the attempt. */
  async open(uris: readonly AmqpUri[]): Promise<End> {
    const first = randomInt(uris.length);
    const failures: string[] = [];
    for (const uri of [...uris.slice(first), ...uris.slice(0, first)]) {
      const end = await this.openOne(uri).catch((error) => void failures.push(errorText(error)));
      if (this.isOver) await end?.close();
      this.aborter.signal.throwIfAborted();
      if (!end) continue;
      this.ends.add(end);
      void end.ended.then(() => this.ends.delete(end));
      return end;
    }
    throw new Error([...new Set(failures)].sort().join('; '));
  }

  /**
   * For a part that has failed while the rest of the attempt goes on. The link shows as down, and `mend` is tried with
   * back-off until it resolves.
   */
  async recover(failure: unknown, mend: () => Promise<void>): Promise<void> {
    for (let cause = failure; !this.isOver; ) {
      if (!(await this.host.waitAfter(cause, this.aborter.signal))) return this.end(cause);
      try {
        await mend();
        if (!this.isOver && !this.isFailing) this.host.noteRunning();
        return;
      } catch (error) {
        cause = error;
      }
    }
  }

  /** For a change to parameters, which in a cluster needs the catalog's lease. */
  changeCatalog(work: () => Promise<void>): Promise<void> {
    return this.host.changeCatalog(work);
  }

  /** Calls back when the attempt is over, before its ends are closed. */
  onOver(cleanUp: () => void): void {
    if (this.isOver) cleanUp();
    else this.cleanUps.push(cleanUp);
  }

  /** For work that needs the ends once nothing is forwarded any more. It is cut short if it takes long. */
  beforeClosing(work: () => Promise<void>): void {
    this.lastWork = work;
  }

  /** Rejects if the attempt is over first. */
  async sleep(ms: number): Promise<void> {
    if (!(await sleep(this.broker.clocks.monotonic, ms, this.aborter.signal))) throw STOPPED;
  }

  /**
   * The link is started again after its back-off. Each attempt costs the held messages one of their deliveries, so
   * those that may have none left are passed on first, however long that takes.
   */
  fail(cause: unknown): void {
    if (this.isFailing) return;
    this.isFailing = true;
    const holdsAnyAtRisk = (): boolean => this.forwarders.some(({ atRiskCount }) => atRiskCount > 0);
    if (!holdsAnyAtRisk()) {
      this.end(cause);
      return;
    }
    const waiting = new Error(`${errorText(cause)}; ${AT_RISK}`);
    void this.recover(waiting, async () => {
      if (holdsAnyAtRisk()) throw waiting;
      this.end(cause);
    });
  }

  /** The link is not started again. */
  finish(): void {
    this.end(undefined);
  }

  private end(cause: unknown): void {
    if (this.isOver) return;
    this.aborter.abort(STOPPED);
    for (const cleanUp of this.cleanUps) contain(this.broker.logger, cleanUp);
    void this.closeAll().then(() => this.resolveEnded(cause));
  }

  private async closeAll(): Promise<void> {
    const drained = Promise.all(this.forwarders.map((forwarder) => forwarder.drain()));
    await waitAtMost(DRAIN_TIMEOUT_MS, Promise.allSettled([drained]));
    for (const forwarder of this.forwarders) forwarder.close();
    await this.broker.store.scheduler.reserve(CLOSING_UNITS);
    if (this.lastWork) await waitAtMost(LAST_WORK_TIMEOUT_MS, Promise.allSettled([this.lastWork()]));
    await Promise.allSettled([...this.ends].map((end) => end.close()));
  }

  private async openOne(uri: AmqpUri): Promise<End> {
    const { broker, plan } = this.host;
    const { signal } = this.aborter;
    const owner = userOf(broker, plan.owner);
    const options = {
      name: plan.connectionName,
      clock: broker.clocks.monotonic,
      scheduler: broker.store.scheduler,
      maxBodyBytes: Math.max(MAX_BODY_BYTES, broker.settings.maxBodyBytes),
      signal,
    };
    if (uri.address) {
      await checkMayUse(broker, owner, uri);
      return RemoteEnd.dial(uri, { ...options, isForwarded: !isAdministrator(owner) });
    }
    const user = await localUserFor(broker, owner, uri);
    signal.throwIfAborted();
    if (broker.clients.handoff && !broker.vhosts.find(uri.vhost)?.isOpen)
      return openRelayedEnd(broker, user, uri, options);
    return new LocalEnd(broker, forForwarding(user), uri, plan.connectionName);
  }
}
