import type { DevTools } from '../../core/broker/vhosts.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { notAllowed } from '../../message/errors.ts';
import { Advisor } from '../../runtime/advisor.ts';
import type { Clock } from '../../runtime/clock.ts';
import { containedClock } from '../../runtime/error-boundary.ts';
import type { Logger } from '../../runtime/logger.ts';
import { DrivenClock } from './driven-clock.ts';
import { VhostState } from './vhost-state.ts';

/** The test controls' state for each vhost. Vhosts share none of it, so tests that each have a vhost can run at once. */
export class VhostStates implements DevTools {
  private readonly byName = new Map<string, VhostState>();
  private readonly loggedTopics = new Set<string>();
  private clocksToKeep = new Map<string, DrivenClock>();

  constructor(
    private readonly brokerClock: Clock,
    private readonly logger: Logger,
  ) {}

  get(name: string): VhostState {
    const state = this.byName.get(name);
    if (!state) throw notAllowed(`vhost ${name} not found`);
    return state;
  }

  find(name: string): VhostState | undefined {
    return this.byName.get(name);
  }

  /** The one vhost, or without a name all of them. */
  select(name: string | undefined): VhostState[] {
    return name === undefined ? [...this.byName.values()] : [this.get(name)];
  }

  /** A reset deletes vhosts and makes them again, but must not turn their clocks back. Calls must not overlap. */
  async keepingClocks(name: string | undefined, reset: () => Promise<void>): Promise<void> {
    this.clocksToKeep = new Map(this.select(name).map(({ vhost, clock }) => [vhost.name, clock]));
    await reset().finally(() => this.clocksToKeep.clear());
  }

  contextOf(name: string): ReturnType<DevTools['contextOf']> {
    const state = this.byName.get(name) ?? this.add(name);
    return { clock: containedClock(this.logger, state.clock), advisor: state.advisor, observer: state };
  }

  onCreated(vhost: VirtualHost): void {
    this.get(vhost.name).vhost = vhost;
  }

  onDeleted(name: string): void {
    const state = this.get(name);
    // A start may be reading the vhost. It would write to keys that are being removed, and whose id is used again.
    state.vhost.lifecycle.abort(`vhost '${name}' is deleted`);
    state.end(`Vhost '${name}' was deleted`);
    this.byName.delete(name);
  }

  private add(name: string): VhostState {
    const clock = this.clocksToKeep.get(name) ?? new DrivenClock(0, this.brokerClock);
    const state = new VhostState(clock, new Advisor(name, this.logger, this.loggedTopics));
    this.byName.set(name, state);
    return state;
  }
}
