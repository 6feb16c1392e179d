import type { Broker } from '../../core/broker/broker.ts';
import { monotonicMs, nextTurn } from '../../runtime/real-time.ts';
import type { BusyEngine } from './busy-engine.ts';
import { pollPause } from './durations.ts';
import type { VhostStates } from './vhost-states.ts';

/** Enough turns of the event loop for a client in this process to receive a delivery and answer it. */
const QUIET_TURNS = 6;
/** After this many turns, clients' traffic and other vhosts' work are ignored, since they may never end. */
const MAX_TURNS_FOR_OTHERS = 100;
const MAX_TURNS = 10_000;
/** After this many turns with a publish, the publishers are assumed to go on for ever. */
const MAX_PUBLISHING_TURNS = 100;
/** A step of the clock waits for its consumers this many times as long as for one delivery. */
const GRACES_PER_STEP = 3;

/** Waits until the broker, or one vhost, has nothing more to do. */
export class Activity {
  constructor(
    private readonly broker: Broker,
    private readonly engine: BusyEngine,
    private readonly states: VhostStates,
  ) {}

  /** Resolves when the broker has done all that it can and nothing more is arriving, or with false if it gives up. */
  async settle(vhost: string | undefined, maxTurns = MAX_TURNS, maxPublishingTurns = Infinity): Promise<boolean> {
    const { engine, broker } = this;
    const state = vhost === undefined ? undefined : this.states.get(vhost);
    const { counter } = state?.vhost ?? broker;
    const work = (turn: number): number =>
      engine.started + (turn < MAX_TURNS_FOR_OTHERS ? counter.total('recv_oct') : 0);
    const ownEvents = (): number | undefined => state?.vhost.tap.trace?.lastSeq;
    let publishingTurns = 0;
    for (let turn = 0, quiet = 0, uneventful = 0; turn < maxTurns && publishingTurns < maxPublishingTurns; turn++) {
      const [workBefore, eventsBefore, publishedBefore] = [work(turn), ownEvents(), counter.total('publish')];
      await engine.finished();
      await nextTurn();
      if (counter.total('publish') !== publishedBefore) publishingTurns++;
      quiet = work(turn) === workBefore && broker.store.isIdle ? quiet + 1 : 0;
      // The store and the scheduler are shared, so they may be busy with other vhosts alone.
      uneventful = state && ownEvents() === eventsBefore ? uneventful + 1 : 0;
      if (quiet >= QUIET_TURNS || uneventful >= MAX_TURNS_FOR_OTHERS) return true;
    }
    return false;
  }

  /** As `settle`, but it soon gives up on clients that keep publishing. */
  settleDespitePublishers(vhost: string | undefined): Promise<boolean> {
    return this.settle(vhost, MAX_TURNS, MAX_PUBLISHING_TURNS);
  }

  /**
   * Returns the function that an advance of the clock awaits before each step. It waits for the broker, and then until each
   * delivery is settled or `graceMs` old. Consumers that never run out of work hold up only the first step.
   */
  beforeEachStep(vhost: string | undefined, graceMs: number): () => Promise<void> {
    const isHandling = (): boolean =>
      this.states.select(vhost).some(({ settlements }) => settlements.hasOpenDeliveryAfter(monotonicMs() - graceMs));
    let waitsForConsumers = true;
    return async () => {
      if (waitsForConsumers) waitsForConsumers = await this.settle(vhost);
      else await this.settleDespitePublishers(vhost);
      const endMs = monotonicMs() + GRACES_PER_STEP * graceMs;
      while (waitsForConsumers && isHandling()) {
        await pollPause();
        // A handler's last publish or its acknowledgement may lead to a further delivery.
        if (!isHandling()) await this.settle(vhost);
        waitsForConsumers = monotonicMs() < endMs;
      }
    };
  }
}
