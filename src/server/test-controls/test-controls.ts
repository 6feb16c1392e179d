import type { Broker, BrokerParts } from '../../core/broker/broker.ts';
import type { Provisions } from '../../core/definitions/provision.ts';
import type { Links } from '../../links/links.ts';
import type { DevCapture, DevControls } from '../../management/dev-controls.ts';
import type { Faults } from '../../management/dev-faults.ts';
import { checkShortString } from '../../message/text.ts';
import type { Clocks } from '../../runtime/clock.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Logger } from '../../runtime/logger.ts';
import type { Warning } from '../../runtime/warning.ts';
import type { Engine } from '../../storage/engine.ts';
import { Changes } from '../changes.ts';
import type { Listeners } from '../listeners.ts';
import { Activity } from './activity.ts';
import { BusyEngine } from './busy-engine.ts';
import { clearMessages } from './clear-messages.ts';
import { hasDevMarker } from './dev-marker.ts';
import { DrivenClock } from './driven-clock.ts';
import { checkWaitMs } from './durations.ts';
import { FaultInjector } from './fault-injector.ts';
import { faultsOf } from './faults.ts';
import { Outages } from './outages.ts';
import { VhostStates } from './vhost-states.ts';
import { Waits } from './waits.ts';

/** A hundred years. */
const MAX_ADVANCE_MS = 3_153_600_000_000;
const DEFAULT_GRACE_MS = 1000;

/** The parts that a broker must be opened with, so that the test controls can watch and steer it. */
export interface DrivenParts extends Pick<BrokerParts, 'engine' | 'clocks' | 'devTools'> {
  readonly engine: BusyEngine;
  readonly clocks: Clocks & { readonly message: DrivenClock };
  readonly devTools: VhostStates;
}

export function drivenParts(engine: Engine, clocks: Clocks, logger: Logger, kind: 'real' | 'manual'): DrivenParts {
  const message = kind === 'manual' ? new DrivenClock(clocks.message.nowMs()) : new DrivenClock(0, clocks.message);
  return { engine: new BusyEngine(engine), clocks: { ...clocks, message }, devTools: new VhostStates(message, logger) };
}

/** What a test may do to a broker or to one of its vhosts. The test kit and the routes of `--dev` both use it. */
export class TestControls implements DevControls {
  readonly faults: Faults;
  readonly waits: Waits;
  private readonly clock: DrivenClock;
  private readonly states: VhostStates;
  private readonly activity: Activity;
  private readonly outages: Outages;
  private readonly changes: Changes;
  private reloadMessages: ((vhost?: string) => Promise<unknown>) | undefined;

  constructor(
    private readonly broker: Broker,
    { engine, clocks, devTools: states }: DrivenParts,
    listeners: () => Listeners,
    private readonly provisions: Provisions,
    private readonly links: Links,
  ) {
    const [activity, injector] = [new Activity(broker, engine, states), new FaultInjector(broker, states)];
    this.clock = clocks.message;
    this.states = states;
    this.changes = new Changes(broker.store.journal);
    this.activity = activity;
    this.outages = new Outages({ broker, engine, states, activity, injector, listeners, provisions });
    this.faults = faultsOf(injector, (vhost) => this.changes.run(() => this.outages.crash(vhost)));
    this.waits = new Waits(broker, states, activity);
  }

  get isDisposable(): boolean {
    return hasDevMarker(this.broker);
  }

  lastCrash(vhost?: string): number {
    return this.outages.lastCrash(vhost);
  }

  nowMs(vhost?: string): number {
    return this.clockOf(vhost).nowMs();
  }

  async advance(ms: number, vhost?: string, graceMs = DEFAULT_GRACE_MS): Promise<void> {
    if (!Number.isInteger(ms) || ms < 0 || ms > MAX_ADVANCE_MS) {
      throw new InvalidInput(`the clock advances by a whole number of milliseconds, from 0 to ${MAX_ADVANCE_MS}`);
    }
    await this.clockOf(vhost).advance(ms, this.activity.beforeEachStep(vhost, checkWaitMs(graceMs, 'the grace')));
  }

  /** Resolves when the broker has done all that it can, and nothing more is arriving. */
  async settle(vhost?: string): Promise<void> {
    await this.activity.settle(vhost);
  }

  stop(vhost?: string): Promise<void> {
    return this.changes.run(() => this.outages.stop(vhost));
  }

  start(vhost?: string): Promise<void> {
    return this.changes.run(() => this.outages.start(vhost));
  }

  restart(vhost?: string): Promise<void> {
    return this.changes.run(() => this.outages.restart(vhost));
  }

  reset(vhost?: string): Promise<void> {
    return this.changes.run(async () => {
      await this.outages.reset(vhost);
      await this.reloadMessages?.(vhost);
    });
  }

  /** Loads an export now, and again after each reset. */
  async loadMessages(file: string): Promise<void> {
    this.reloadMessages = (await import('./message-file.ts')).messageLoader(this.broker, file);
    await this.reloadMessages();
  }

  clearMessages(vhost?: string): Promise<void> {
    const settle = (): Promise<boolean> => this.activity.settleDespitePublishers(vhost);
    return this.changes.run(() => clearMessages(this.broker, this.states.select(vhost), settle));
  }

  capture(exchange: string, pattern = '#', vhost = this.broker.settings.defaultVhost): DevCapture {
    const { captures } = this.states.get(vhost);
    return captures.add(checkShortString(exchange, "the exchange's name"), checkShortString(pattern, 'the pattern'));
  }

  findCapture(id: string): DevCapture | undefined {
    return this.states.select(undefined).flatMap(({ captures }) => captures.find(id) ?? [])[0];
  }

  warnings(vhost?: string): Warning[] {
    const { documents = [] } = this.provisions;
    const mistakes = vhost === undefined ? documents.flatMap((document) => document.mistakes) : [];
    return [
      ...mistakes.map((message) => ({ topic: 'definitions', message })),
      ...this.idleLinks(vhost),
      ...this.states.select(vhost).flatMap(({ advisor }) => advisor.warnings),
    ];
  }

  /** Lets an outage, reset or clearing finish, allows no more, and fails the waits. */
  async close(): Promise<void> {
    await this.changes.close();
    this.outages.close();
    this.waits.close();
  }

  private idleLinks(where: string | undefined): Warning[] {
    return this.links.statuses
      .filter(({ state, vhost }) => state === 'idle' && vhost === (where ?? vhost))
      .map(({ kind, name, vhost, reason }) => ({
        topic: 'idleLink',
        message: `The ${kind} '${name}' in vhost '${vhost}' is left idle: ${reason}`,
        vhost,
      }));
  }

  private clockOf(vhost: string | undefined): DrivenClock {
    return vhost === undefined ? this.clock : this.states.get(vhost).clock;
  }
}
