import type { ClientConnection } from '../../core/session/clients.ts';
import { ConfirmFaults } from '../../core/session/confirm-faults.ts';
import type { Alarms } from '../../core/session/input-flow.ts';
import type { SessionFaults } from '../../core/session/session.ts';
import { freezeSocket } from './freeze-socket.ts';

/** The alarms that one vhost's sessions obey: the broker's, and one that a test can raise for this vhost alone. */
class VhostAlarms implements Alarms {
  readonly onCleared = new Set<() => void>();
  private forced: string | undefined = undefined;

  constructor(private readonly ofBroker: Alarms) {}

  get reason(): string | undefined {
    return this.forced ?? this.ofBroker.reason;
  }

  poll(): void {
    this.ofBroker.poll();
    if (this.ofBroker.reason !== undefined) this.ofBroker.onCleared.add(this.notifyIfCleared);
  }

  /** Raises the alarm with this reason, or clears it if there is none. */
  force(reason: string | undefined): void {
    this.forced = reason;
    this.notifyIfCleared();
  }

  private readonly notifyIfCleared = (): void => {
    if (this.ofBroker.reason !== undefined) this.ofBroker.onCleared.add(this.notifyIfCleared);
    if (this.reason !== undefined) return;
    const listeners = [...this.onCleared];
    this.onCleared.clear();
    for (const listener of listeners) listener();
  };
}

/** The lasting faults of one vhost. */
export class VhostFaults implements SessionFaults {
  readonly alarms: VhostAlarms;
  readonly confirms: ConfirmFaults;
  /** Each with the function that unfreezes it. */
  private readonly frozen = new Map<ClientConnection, () => void>();

  constructor(ofBroker: SessionFaults) {
    this.alarms = new VhostAlarms(ofBroker.alarms);
    this.confirms = new ConfirmFaults(ofBroker.confirms);
  }

  get frozenConnections(): ClientConnection[] {
    return [...this.frozen.keys()];
  }

  freeze(connection: ClientConnection): void {
    if (!this.frozen.has(connection)) this.frozen.set(connection, freezeSocket(connection.socket));
  }

  unfreeze(): void {
    for (const unfreeze of this.frozen.values()) unfreeze();
    this.frozen.clear();
  }
}
