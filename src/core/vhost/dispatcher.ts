import Denque from 'denque';
import { type Death, deadLetterOf } from '../../message/deaths.ts';
import type { Message } from '../../message/message.ts';
import type { Clock } from '../../runtime/clock.ts';
import type { Logger } from '../../runtime/logger.ts';
import { Routable } from '../exchange/router.ts';
import type { Publisher } from '../queue/length-limit.ts';
import { Outcome, type Sink } from '../queue/sink.ts';
import type { Tap } from '../trace/trace.ts';
import { Exchange, type Target } from './exchange.ts';

/**
 * How often the copies of one message may die within one operation. Cycles are judged path by path, so n queues
 * that all dead-letter to each other at once would otherwise make n! copies.
 */
const MAX_DEATHS_AT_ONCE = 10_000;

/** Hears of each exchange on a message's way: what its bindings matched, or which alternate exchange was used. */
export type RouteObserver = (exchange: Exchange, matched: Target[], alternate: Exchange | undefined) => void;

/** Takes messages through exchanges to queues. It uses loops, not recursion, so a chain may have any length. */
export class Dispatcher {
  private routing = 0;
  private readonly deaths = new Denque<Death>();
  /** For each dead letter of the current operation, the count of deaths that all copies of its message share. */
  private deathCounts = new WeakMap<Message, { deaths: number }>();
  private busy = false;

  constructor(
    private readonly exchanges: ReadonlyMap<string, Exchange>,
    private readonly clock: Clock,
    private readonly logger: Logger,
    private readonly tap: Tap,
  ) {}

  get holdsDeadLetters(): boolean {
    return !this.deaths.isEmpty();
  }

  /** Returns every sink that the message reaches, each once. With an observer, it looks past delays too. */
  route(first: Exchange, message: Message, observer?: RouteObserver): Sink[] {
    const routing = ++this.routing;
    const routable = new Routable(message);
    const sinks: Sink[] = [];
    // Routers append to this while it is walked.
    const reached: Target[] = [first];
    for (const target of reached) {
      if (target.routedIn === routing) continue;
      target.routedIn = routing;
      if (target instanceof Exchange) this.routeThrough(target, routable, reached, observer);
      else sinks.push(target);
    }
    return sinks;
  }

  enqueue(message: Message, sinks: Sink[], nowMs: number, publisher: Publisher | undefined): Outcome {
    const wasBusy = this.busy;
    let outcome: Outcome = Outcome.accepted;
    // Dead letters are held back until every queue has got the message that displaced them.
    this.busy = true;
    try {
      for (const sink of sinks) {
        const own = sink.publish(message, nowMs, publisher);
        if (own > outcome) outcome = own;
      }
    } finally {
      this.busy = wasBusy;
    }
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

  noteDeath(death: Death): void {
    this.deaths.push(death);
  }

  /** Runs within the operation that caused the deaths, so a dead letter leaves and arrives in one batch. */
  republishDead(): void {
    if (this.busy || this.deaths.isEmpty()) return;
    this.busy = true;
    try {
      for (let death = this.deaths.shift(); death; death = this.deaths.shift()) this.republish(death);
    } finally {
      this.deathCounts = new WeakMap();
      this.busy = false;
    }
  }

  private republish(death: Death): void {
    const exchange = this.exchanges.get(death.route.exchange);
    const { trace } = this.tap;
    if (!exchange) {
      trace?.lost(death);
      return;
    }
    const deathCount = this.deathCounts.get(death.message) ?? { deaths: 0 };
    if (++deathCount.deaths === MAX_DEATHS_AT_ONCE + 1) {
      this.logger.warn(
        { queue: death.queue, limit: MAX_DEATHS_AT_ONCE },
        'Dead letters multiply; further copies are dropped',
      );
    }
    if (deathCount.deaths > MAX_DEATHS_AT_ONCE) {
      trace?.droppedInCycle(death.queue, death.message);
      return;
    }
    const nowMs = this.clock.nowMs();
    const { message, cycles } = deadLetterOf(death, nowMs);
    this.deathCounts.set(message, deathCount);
    const sinks = this.route(exchange, message);
    if (trace) {
      trace.deadLettered(death, message);
      if (sinks.length === 0) trace.unroutable(message, false);
      for (const { name } of sinks) if (cycles.has(name)) trace.droppedInCycle(name, message);
    }
    this.enqueue(
      message,
      sinks.filter(({ name }) => !cycles.has(name)),
      nowMs,
      undefined,
    );
  }

  private routeThrough(exchange: Exchange, routable: Routable, reached: Target[], observer?: RouteObserver): void {
    if (!observer && exchange.delays?.holdsBack(routable)) {
      reached.push(exchange.delays);
      return;
    }
    const before = reached.length;
    exchange.router.route(routable, reached);
    const name = reached.length > before ? undefined : exchange.alternate;
    const alternate = name === undefined ? undefined : this.exchanges.get(name);
    observer?.(exchange, reached.slice(before), alternate);
    if (alternate) reached.push(alternate);
  }
}
