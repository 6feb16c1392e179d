import Denque from 'denque';
import { type Death, deadLetterOf } from '../../message/deaths.ts';
import { headersOf, type Message } from '../../message/message.ts';
import type { Advisor } from '../../runtime/advisor.ts';
import type { Clock } from '../../runtime/clock.ts';
import { Count } from '../../runtime/counter.ts';
import type { Logger } from '../../runtime/logger.ts';
import type { Scheduler } from '../../runtime/scheduler.ts';
import { Routable } from '../exchange/router.ts';
import type { Publisher } from '../queue/length-limit.ts';
import type { DeadLetterAttempt } from '../queue/queue.ts';
import { Outcome, type Sink } from '../queue/sink.ts';
import type { RetainedMessages } from '../retained/retained-messages.ts';
import type { Tap } from '../trace/tap.ts';
import type { Version } from '../version/versions.ts';
import { Exchange, type Target } from './exchange.ts';
import { RefusalLimit } from './refusal-limit.ts';
import type { RouteCache } from './route-cache.ts';

/** In the scheduler's units. */
const COPY_UNITS = 2;
const DEATH_UNITS = 20;
/** A dead letter is a new copy of the whole message. */
const DEATH_BYTES_PER_UNIT = 1024;
/** Beyond this many queues, each copy misses the processor's cache and takes about twice as long. */
const CACHED_COPIES = 64;

const unitsOfCopies = (count: number): number => COPY_UNITS * (count > CACHED_COPIES ? 2 * count : count);

/** Hears of each exchange on a message's way: what its bindings matched, or which alternate exchange was used. */
export type RouteObserver = (exchange: Exchange, matched: Target[], alternate: Exchange | undefined) => void;

export interface DispatcherHost {
  readonly exchanges: ReadonlyMap<string, Exchange>;
  readonly version: Version;
  readonly clock: Clock;
  readonly tap: Tap;
  readonly advisor: Advisor | undefined;
  readonly retained: RetainedMessages;
}

/** Takes messages through exchanges to queues. It uses loops, not recursion, so a chain may have any length. */
export class Dispatcher {
  private routing = 0;
  private readonly deaths = new Denque<[Death, DeadLetterAttempt | undefined]>();
  private readonly refusalLimit: RefusalLimit;
  private busy = false;

  constructor(
    private readonly host: DispatcherHost,
    private readonly cache: RouteCache,
    private readonly scheduler: Scheduler,
    logger: Logger,
  ) {
    this.refusalLimit = new RefusalLimit(logger, (death) => this.copiesOf(death));
  }

  get holdsDeadLetters(): boolean {
    return !this.deaths.isEmpty();
  }

  /** Returns every sink that the message reaches, each once. */
  route(exchange: Exchange, message: Message): readonly Sink[] {
    return this.cache.get(exchange, message) ?? this.routeAfresh(exchange, message);
  }

  /** As `route`, without the cache. With an observer, it looks past delays too. */
  routeAfresh(first: Exchange, message: Message, observer?: RouteObserver): readonly Sink[] {
    const routing = ++this.routing;
    const routable = new Routable(message);
    const sinks: Sink[] = [];
    // Routers append to this while it is walked.
    const reached: Target[] = [first];
    for (const target of reached) {
      if (target.routedIn === routing) continue;
      target.routedIn = routing;
      if (target instanceof Exchange) {
        const alternate = this.routeThrough(target, routable, reached, observer);
        if (alternate) this.host.tap.trace?.noteAlternate(sinks, target.name, alternate.name);
      } else {
        sinks.push(target);
      }
    }
    const units = (reached.length + routable.tests) >> 2;
    if (units > 0) this.scheduler.spend(units);
    if (routable.isRoutedByKeyAlone && !observer) this.cache.set(first, message.routingKey, sinks);
    return sinks;
  }

  /** For a trace that starts, which learns of alternate exchanges only from a fresh routing. */
  forgetRoutes(): void {
    this.cache.clear();
  }

  /** The exchanges that a message passes from `first` on, up to any that delays it. */
  exchangesOnRoute(first: Exchange, message: Message): Exchange[] {
    const routable = new Routable(message);
    const exchanges = new Set([first]);
    for (const exchange of exchanges) {
      const reached: Target[] = [];
      this.routeThrough(exchange, routable, reached);
      for (const target of reached) if (target instanceof Exchange) exchanges.add(target);
    }
    return [...exchanges];
  }

  /**
   * A caller that keeps a refused message, to try it again, passes `acceptedBy`. The names of the sinks that do not
   * refuse it are added to that, and a refusal is then no loss.
   */
  enqueue(
    message: Message,
    sinks: readonly Sink[],
    nowMs: number,
    publisher: Publisher | undefined,
    acceptedBy?: Set<string>,
  ): Outcome {
    const wasBusy = this.busy;
    let outcome: Outcome = Outcome.accepted;
    // Dead letters are held back until every queue has got the message that displaced them.
    this.busy = true;
    try {
      for (const sink of sinks) {
        const own = sink.publish(message, nowMs, publisher, sinks.length);
        if (own !== Outcome.refused) acceptedBy?.add(sink.name);
        else
          this.host.tap.refused(sink.name, message, acceptedBy !== undefined || publisher?.retriesPublishes === true);
        if (own > outcome) outcome = own;
      }
    } finally {
      this.busy = wasBusy;
    }
    this.scheduler.spend(unitsOfCopies(sinks.length));
    this.republishDead();
    return outcome;
  }

  /** Keeps the dead letters of several steps back until all are done. */
  asOneOperation<Result>(steps: () => Result): Result {
    const wasBusy = this.busy;
    this.busy = true;
    try {
      return steps();
    } finally {
      this.busy = wasBusy;
      this.republishDead();
    }
  }

  /** The copies are made later and all at once, so they are paid for now, while the queue can still stop. */
  noteDeath(death: Death, attempt?: DeadLetterAttempt): void {
    const { message } = death;
    if (death.wasRefused && !this.refusalLimit.tryPass(death)) {
      this.host.tap.droppedInCycle(death.queue, message, 'too-many-copies');
      return;
    }
    const copies = this.copiesOf(death);
    this.scheduler.spend(DEATH_UNITS + Math.floor(message.bytes.length / DEATH_BYTES_PER_UNIT) + unitsOfCopies(copies));
    this.deaths.push([death, attempt]);
  }

  /** Runs within the operation that caused the deaths, so a dead letter leaves and arrives in one batch. */
  republishDead(): void {
    if (this.busy || this.deaths.isEmpty()) return;
    this.busy = true;
    try {
      for (let next = this.deaths.shift(); next; next = this.deaths.shift()) {
        const [death, attempt] = next;
        const isDelivered = this.republish(death, attempt);
        attempt?.onEnd(isDelivered);
      }
    } finally {
      this.refusalLimit.reset();
      this.busy = false;
    }
  }

  private copiesOf({ message, route }: Death): number {
    const exchange = this.host.exchanges.get(route.exchange);
    const readdressed = { ...message, routingKey: route.routingKey ?? message.routingKey };
    return exchange ? this.route(exchange, readdressed).length : 0;
  }

  /** Returns whether the dead letter was routed somewhere, and no target refused it. */
  private republish(death: Death, attempt: DeadLetterAttempt | undefined): boolean {
    const exchange = this.host.exchanges.get(death.route.exchange);
    const { tap } = this.host;
    if (!exchange) {
      if (!attempt) tap.deadLetterExchangeMissing(death);
      return false;
    }
    const nowMs = this.host.clock.nowMs();
    const { advisor, version } = this.host;
    if (advisor && version.trustsDeathHeaders && !death.message.hasDied && headersOf(death.message).has('x-death'))
      advisor.warn('deathCount', { queue: death.queue });
    const { message, cycles, wasScheduled } = deadLetterOf(death, nowMs, version.trustsDeathHeaders);
    this.refusalLimit.noteCopy(death.message, message);
    const reached = this.route(exchange, message);
    const sinks = wasScheduled ? this.host.retained.addTo(reached, message) : reached;
    const targets = sinks.filter(({ name }) => !cycles.has(name));
    tap.trace?.observer?.onPublished(message);
    if (attempt && targets.length === 0) return false;
    tap.trace?.deadLettered(death, message, sinks);
    if (sinks.length === 0) tap.deadLetterUnroutable(death, message);
    for (const { name } of sinks) if (cycles.has(name)) tap.droppedInCycle(name, message, 'died-there-before');
    const owed = attempt ? targets.filter(({ name }) => !attempt.acceptedBy.has(name)) : targets;
    const isAccepted = this.enqueue(message, owed, nowMs, attempt?.publisher, attempt?.acceptedBy) !== Outcome.refused;
    // A dead letter that is tried again counts once, when it is accepted.
    if (isAccepted || !attempt) {
      exchange.counter.add(Count.publish_in);
      exchange.counter.add(Count.publish_out, targets.length);
    }
    return isAccepted;
  }

  /** Returns the alternate exchange, if that was used. */
  private routeThrough(
    exchange: Exchange,
    routable: Routable,
    reached: Target[],
    observer?: RouteObserver,
  ): Exchange | undefined {
    if (!observer && exchange.delays?.holdsBack(routable)) {
      reached.push(exchange.delays);
      return undefined;
    }
    const before = reached.length;
    exchange.router.route(routable, reached);
    const name = reached.length > before ? undefined : exchange.alternate;
    const alternate = name === undefined ? undefined : this.host.exchanges.get(name);
    observer?.(exchange, reached.slice(before), alternate);
    if (alternate) reached.push(alternate);
    return alternate;
  }
}
