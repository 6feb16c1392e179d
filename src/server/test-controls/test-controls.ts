import type { Broker } from '../../core/broker/broker.ts';
import type { Faults } from '../../core/broker/faults.ts';
import { type Provisions, provision } from '../../core/definitions/provision.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { Sequence } from '../../runtime/one-at-a-time.ts';
import { nextTurn } from '../../runtime/real-time.ts';
import type { BusyEngine } from './busy-engine.ts';
import { hasDevMarker } from './dev-marker.ts';
import type { DrivenClock } from './driven-clock.ts';
import { faultsOf } from './faults.ts';

/** Enough turns of the event loop for a client in this process to receive a delivery and answer it. */
const QUIET_TURNS = 6;
/** After this many turns, clients' traffic is ignored, so that endless traffic cannot stop the clock. */
const MAX_TURNS_FOR_CLIENTS = 100;
const MAX_TURNS = 10_000;
/** A hundred years. */
const MAX_ADVANCE_MS = 3_153_600_000_000;

export interface TestControlsParts {
  readonly broker: Broker;
  readonly engine: BusyEngine;
  readonly clock: DrivenClock;
  readonly provisions: Provisions;
}

/** What a test may do to a broker. The test kit and the routes of `--dev` both use it. */
export class TestControls {
  readonly faults: Faults;
  private readonly restarts = new Sequence();
  private closed = false;

  constructor(private readonly parts: TestControlsParts) {
    this.faults = faultsOf(parts.broker);
  }

  get isDisposable(): boolean {
    return hasDevMarker(this.parts.broker);
  }

  nowMs(): number {
    return this.parts.clock.nowMs();
  }

  async advance(ms: number): Promise<void> {
    if (!Number.isInteger(ms) || ms < 0 || ms > MAX_ADVANCE_MS) {
      throw new InvalidInput(`the clock advances by a whole number of milliseconds, from 0 to ${MAX_ADVANCE_MS}`);
    }
    await this.parts.clock.advance(ms, () => this.settle());
  }

  /** Resolves when the broker has done all that it can, and nothing more is arriving. */
  async settle(): Promise<void> {
    const { engine, broker } = this.parts;
    const activity = (turn: number): number =>
      engine.started + (turn < MAX_TURNS_FOR_CLIENTS ? broker.counter.total('recv_oct') : 0);
    for (let turn = 0, quiet = 0; quiet < QUIET_TURNS && turn < MAX_TURNS; turn++) {
      const before = activity(turn);
      await engine.finished();
      await nextTurn();
      quiet = activity(turn) === before && broker.store.isIdle ? quiet + 1 : 0;
    }
  }

  /** Stops the broker and reads it back from the store, so only what is durable remains. */
  restart(): Promise<void> {
    return this.withoutClients(() => this.parts.broker.vhosts.reopen());
  }

  /** Returns the broker to the state of its first start. */
  reset(): Promise<void> {
    const { broker, provisions } = this.parts;
    const { vhosts, users, parameters } = broker;
    return this.withoutClients(async () => {
      for (const vhost of vhosts.all) vhosts.delete(vhost);
      for (const user of users.all) users.delete(user);
      for (const { name } of parameters.all) parameters.delete(name);
      await provision(broker, provisions);
    });
  }

  /** Resolves when no restart or reset is under way, and allows no more. */
  async close(): Promise<void> {
    this.closed = true;
    await this.restarts.settled();
  }

  private withoutClients(work: () => Promise<void>): Promise<void> {
    if (this.closed) return Promise.reject(new Error('the broker is closed'));
    return this.restarts.run(() =>
      this.parts.broker.restart(async () => {
        await this.faults.clear();
        await work();
      }),
    );
  }
}
