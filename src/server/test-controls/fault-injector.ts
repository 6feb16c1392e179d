import type { Broker } from '../../core/broker/broker.ts';
import type { ClientConnection } from '../../core/session/clients.ts';
import { ConfirmFaults } from '../../core/session/confirm-faults.ts';
import type { Session } from '../../core/session/session.ts';
import { subscriptionsOf } from '../../core/session/subscription.ts';
import { connectionForced } from '../../message/errors.ts';
import { VhostFaults } from './vhost-faults.ts';
import type { VhostState } from './vhost-state.ts';
import type { VhostStates } from './vhost-states.ts';

/**
 * Each fault is one that RabbitMQ's clients really meet, and goes through the same code as the real one. Without a vhost
 * it concerns the whole broker. Undoing it for the whole broker undoes it in each vhost too, but not the reverse.
 */
export class FaultInjector {
  private readonly confirms = new ConfirmFaults();

  constructor(
    private readonly broker: Broker,
    private readonly states: VhostStates,
  ) {
    broker.faultsIn = (vhost) => this.faultsOf(states.get(vhost));
  }

  /** Frozen connections are cut too. */
  drop(vhost: string | undefined): void {
    const frozen = this.select(vhost).flatMap((faults) => faults.frozenConnections);
    for (const connection of new Set([...this.stopDeliveries(vhost), ...frozen])) connection.destroy();
    this.unfreeze(vhost);
  }

  close(vhost: string | undefined, reason: string): void {
    for (const connection of this.stopDeliveries(vhost)) connection.dismiss(connectionForced(reason));
  }

  freeze(vhost: string | undefined): void {
    for (const state of this.states.select(vhost)) {
      // A stop that has begun waits for its sockets to close, which frozen ones never would.
      if (!state.vhost.isOpen || state.endedFor !== undefined) continue;
      for (const connection of this.connectionsIn(state)) this.faultsOf(state).freeze(connection);
    }
  }

  unfreeze(vhost: string | undefined): void {
    for (const faults of this.select(vhost)) faults.unfreeze();
  }

  async block(vhost: string | undefined, reason: string): Promise<void> {
    if (vhost === undefined) await this.broker.alarms.force(reason);
    else this.faultsOf(this.states.get(vhost)).alarms.force(reason);
  }

  async unblock(vhost: string | undefined): Promise<void> {
    for (const { alarms } of this.select(vhost)) alarms.force(undefined);
    if (vhost === undefined) await this.broker.alarms.force(undefined);
  }

  nack(vhost: string | undefined, count: number): void {
    for (const { confirms } of this.select(vhost)) confirms.nacksLeft = 0;
    this.confirmsOf(vhost).nacksLeft = count;
  }

  hold(vhost: string | undefined): void {
    this.confirmsOf(vhost).hold();
  }

  release(vhost: string | undefined): void {
    for (const { confirms } of this.select(vhost)) confirms.release();
    this.confirmsOf(vhost).release();
  }

  cancelConsumers(vhost: string | undefined, name: string): void {
    const queue = this.broker.vhost(vhost ?? this.broker.settings.defaultVhost).anyQueue(name);
    for (const consumer of subscriptionsOf(queue)) consumer.evict();
  }

  async clear(vhost: string | undefined): Promise<void> {
    this.nack(vhost, 0);
    this.release(vhost);
    this.unfreeze(vhost);
    await this.unblock(vhost);
  }

  private faultsOf(state: VhostState): VhostFaults {
    state.faults ??= new VhostFaults({ alarms: this.broker.alarms, confirms: this.confirms });
    return state.faults;
  }

  private select(vhost: string | undefined): VhostFaults[] {
    return this.states.select(vhost).map((state) => this.faultsOf(state));
  }

  private confirmsOf(vhost: string | undefined): ConfirmFaults {
    return vhost === undefined ? this.confirms : this.faultsOf(this.states.get(vhost)).confirms;
  }

  private sessionsIn({ vhost }: VhostState): Session[] {
    return this.broker.clients.remoteSessions.filter((session) => session.vhost === vhost);
  }

  private connectionsIn(state: VhostState): ClientConnection[] {
    const peers = new Set(this.sessionsIn(state).map(({ info }) => info.peer));
    return [...this.broker.clients.connections].filter(({ peer }) => peers.has(peer));
  }

  /** Stops deliveries to the connections that are about to end, so that none gets what another requeues. Returns them. */
  private stopDeliveries(vhost: string | undefined): ClientConnection[] {
    const { clients } = this.broker;
    const state = vhost === undefined ? undefined : this.states.get(vhost);
    for (const session of state ? this.sessionsIn(state) : clients.remoteSessions) session.stopDeliveries();
    return state ? this.connectionsIn(state) : [...clients.connections];
  }
}
