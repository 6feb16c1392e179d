import { type Broker, SHUTDOWN } from '../../core/broker/broker.ts';
import type { Provisions } from '../../core/definitions/provision.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { VhostKeys } from '../../storage/format/keys.ts';
import type { Listeners } from '../listeners.ts';
import type { Activity } from './activity.ts';
import type { BusyEngine } from './busy-engine.ts';
import type { FaultInjector } from './fault-injector.ts';
import { resetBroker, resetVhost } from './reset.ts';
import type { VhostState } from './vhost-state.ts';
import type { VhostStates } from './vhost-states.ts';

interface OutagesParts {
  readonly broker: Broker;
  readonly engine: BusyEngine;
  readonly states: VhostStates;
  readonly activity: Activity;
  readonly injector: FaultInjector;
  /** A function, because the listeners serve the test controls and so are made after them. */
  readonly listeners: () => Listeners;
  readonly provisions: Provisions;
}

/** Takes the whole broker or one vhost down, and brings it back from the store. Calls must not overlap. */
export class Outages {
  private arePortsClosed = false;
  private isBrokerDown = false;
  private isClosed = false;
  private crashCount = 0;

  constructor(private readonly parts: OutagesParts) {}

  lastCrash(vhost: string | undefined): number {
    return vhost === undefined ? this.crashCount : (this.parts.states.find(vhost)?.lastCrash ?? 0);
  }

  /** After this, an outage that is still waiting for the store opens no vhost and no port. */
  close(): void {
    this.isClosed = true;
  }

  async stop(vhost: string | undefined): Promise<void> {
    const { broker, listeners } = this.parts;
    if (vhost === undefined && !this.arePortsClosed) {
      listeners().closeClientPorts();
      this.arePortsClosed = true;
      broker.outage = 'a test has stopped the broker';
    }
    await this.takeDown(vhost);
  }

  /** Leaves alone whatever is running. */
  start(vhost: string | undefined): Promise<void> {
    this.checkMayStart(vhost);
    return this.bringUp(vhost, async () => {
      for (const state of this.parts.states.select(vhost)) await this.open(state);
    });
  }

  async restart(vhost: string | undefined): Promise<void> {
    await this.takeDown(vhost);
    await this.start(vhost);
  }

  /** The journal is shared, so the crashed vhosts' unwritten changes are dropped on their way to the engine. */
  async crash(vhost: string | undefined): Promise<void> {
    const { broker, engine, states, activity, injector } = this.parts;
    const { vhostIds, journal } = broker.store;
    const crashing = states.select(vhost);
    const ranges = crashing.map((state) => new VhostKeys(vhostIds.get(state.vhost.name) as number).all);
    // The records of a vhost that is deleted meanwhile must go, or the next vhost with its id would find them.
    engine.lostRanges = () => ranges.filter((_, index) => !this.isDeleted(crashing[index] as VhostState));
    this.crashCount++;
    try {
      for (const state of crashing) {
        state.lastCrash = this.crashCount;
        state.vhost.lifecycle.drain();
      }
      injector.drop(vhost);
      for (const state of crashing) this.abortAndReplace(state, 'the broker has crashed');
      await activity.settle(vhost);
      await journal.synced();
    } finally {
      engine.lostRanges = undefined;
    }
    await this.restart(vhost);
  }

  async reset(vhost: string | undefined): Promise<void> {
    const { broker, states, provisions } = this.parts;
    this.checkMayStart(vhost);
    await this.takeDown(vhost);
    for (const state of states.select(vhost)) state.end(`The ${vhost === undefined ? 'broker' : 'vhost'} was reset`);
    const reset = (): Promise<void> =>
      vhost === undefined ? resetBroker(broker, provisions) : resetVhost(broker, states.get(vhost).vhost, provisions);
    await this.bringUp(vhost, () => states.keepingClocks(vhost, reset));
  }

  /** Closes the clients with 320, and replaces each running vhost with an unopened one. */
  private async takeDown(vhost: string | undefined): Promise<void> {
    const { broker, states, injector } = this.parts;
    const stopping = states.select(vhost);
    // A frozen socket could not be closed. The other faults stay until then, so that held confirms are never sent.
    injector.unfreeze(vhost);
    this.isBrokerDown ||= vhost === undefined;
    // A write that fails is tried again, and is awaited below.
    await (vhost === undefined
      ? broker.stop()
      : states
          .get(vhost)
          .vhost.lifecycle.stop(SHUTDOWN)
          .catch(() => {}));
    await injector.clear(vhost);
    await broker.store.journal.synced();
    for (const state of stopping) this.abortAndReplace(state, SHUTDOWN);
  }

  /** The vhost is looked up by name, because after a failed start `state.vhost` is one that the broker never used. */
  private abortAndReplace(state: VhostState, reason: string): void {
    const { vhosts } = this.parts.broker;
    if (!this.isDeleted(state)) vhosts.abortAndReplace(vhosts.find(state.vhost.name) as VirtualHost, reason);
  }

  /** A vhost that is deleted meanwhile must neither come back nor keep the others down. */
  private async open(state: VhostState): Promise<void> {
    if (state.vhost.isOpen || this.isDeleted(state)) return;
    try {
      await this.parts.broker.vhosts.open(state.vhost.name);
      await state.arrivals.keepRecovered();
    } catch (error) {
      if (!this.isDeleted(state)) throw error;
    }
  }

  private isDeleted(state: VhostState): boolean {
    return this.parts.states.find(state.vhost.name) !== state;
  }

  private async bringUp(vhost: string | undefined, openVhosts: () => Promise<void>): Promise<void> {
    const { broker, listeners } = this.parts;
    if (this.isClosed) return;
    const wasBrokerDown = this.isBrokerDown;
    this.isBrokerDown = false;
    await (wasBrokerDown ? broker.restart(openVhosts) : openVhosts());
    if (vhost !== undefined || !this.arePortsClosed || this.isClosed) return;
    await listeners().reopenClientPorts();
    this.arePortsClosed = false;
    broker.outage = undefined;
  }

  private checkMayStart(vhost: string | undefined): void {
    if (vhost === undefined || !this.isBrokerDown) return;
    throw new InvalidInput(`the whole broker is stopped, so vhost '${vhost}' cannot start alone`);
  }
}
