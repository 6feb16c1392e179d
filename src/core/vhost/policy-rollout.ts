import { Sequence } from '../../runtime/one-at-a-time.ts';
import { inTurns, mapInTurns, type TurnClock } from '../../runtime/turns.ts';
import type { AppliedPolicy } from '../queue/policy.ts';
import type { Queue } from '../queue/queue.ts';
import type { Exchange } from './exchange.ts';
import type { Policies } from './policies.ts';

interface Subjects {
  readonly isOpen: boolean;
  readonly policies: Policies;
  readonly exchanges: ReadonlyMap<string, Exchange>;
  readonly queues: ReadonlyMap<string, Queue>;
}

/**
 * Brings a vhost's exchanges and queues into line with its policies. All of them change in one step, so a queue
 * that a new limit cuts never dead-letters into one that still has its old limit.
 */
export class PolicyRollout {
  /** Each is called when new policies are in force. */
  readonly listeners = new Set<{ onNewPolicies(): void }>();
  private readonly runs = new Sequence();
  private appliedRevision: number;

  constructor(
    private readonly vhost: Subjects,
    private readonly clock: TurnClock,
  ) {
    this.appliedRevision = vhost.policies.revision;
  }

  /** Resolves when the policies of this moment, or later ones, are in force. */
  run(): Promise<void> {
    return this.runs.run(async () => {
      while (this.vhost.isOpen && this.appliedRevision !== this.vhost.policies.revision) await this.attempt();
    });
  }

  /** Matching names is slow, so it yields to other work. Its result is discarded if a policy changes meanwhile. */
  private async attempt(): Promise<void> {
    const { vhost, clock } = this;
    const { policies } = vhost;
    const { revision } = policies;
    const exchanges = await mapInTurns(clock, vhost.exchanges.values(), (exchange): [Exchange, AppliedPolicy] => [
      exchange,
      policies.forExchange(exchange.name),
    ]);
    const queues = await mapInTurns(clock, vhost.queues.values(), (queue) => {
      const policy = policies.forQueue(queue.name, queue.type);
      return { queue, policy, definition: queue.definition, settings: queue.settingsUnder(policy) };
    });
    if (revision !== policies.revision || !vhost.isOpen) return;

    this.appliedRevision = revision;
    for (const [exchange, policy] of exchanges) exchange.applyPolicy(policy);
    for (const { queue, policy, definition, settings } of queues) {
      // An MQTT session may have changed its queue's `x-expires` meanwhile.
      queue.applyPolicy(policy, definition === queue.definition ? settings : queue.settingsUnder(policy));
    }
    await inTurns(clock, queues, ({ queue }) => vhost.isOpen && queue.advance());
    await inTurns(clock, this.listeners, (listener) => listener.onNewPolicies());
  }
}
