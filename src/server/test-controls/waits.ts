import type { Broker } from '../../core/broker/broker.ts';
import { subscriptionsOf } from '../../core/session/subscription.ts';
import {
  type DevWaits,
  type MessageWait,
  type SettledMessage,
  type Wait,
  WaitFailed,
} from '../../management/dev-controls.ts';
import type { Message } from '../../message/message.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { monotonicMs } from '../../runtime/real-time.ts';
import type { Activity } from './activity.ts';
import { pollPause, timeoutOf } from './durations.ts';
import { noConsumerReport, notIdleReport } from './timeout-report.ts';
import type { VhostState } from './vhost-state.ts';
import type { VhostStates } from './vhost-states.ts';

/** A wait for idleness checks its timeout after this many turns, however busy the broker is. */
const MAX_TURNS_PER_POLL = 200;
const MAX_POLLING_WAITS = 1000;
const CLOSED = 'The broker was closed';

/** The waits. They only watch, and each that times out says what did happen. */
export class Waits implements DevWaits {
  private isClosed = false;
  private pollingWaits = 0;

  constructor(
    private readonly broker: Broker,
    private readonly states: VhostStates,
    private readonly activity: Activity,
  ) {}

  async forMessage(queue: string, wait: MessageWait): Promise<Message> {
    return this.stateOf(wait).arrivals.next(queue, wait);
  }

  async forSettlement(queue: string, wait: MessageWait): Promise<SettledMessage> {
    return this.stateOf(wait).settlements.next(queue, wait);
  }

  async forConsumer(queue: string, wait: Wait): Promise<void> {
    const state = this.stateOf(wait);
    if (await this.poll(wait, state, `a consumer of queue '${queue}'`, () => hasLiveConsumer(state, queue))) return;
    const { vhost } = state;
    const connections = this.broker.clients.remoteSessions.filter((session) => session.vhost === vhost).length;
    throw new WaitFailed(noConsumerReport(vhost, queue, timeoutOf(wait), connections), true);
  }

  async forIdle(wait: Wait): Promise<void> {
    const state = wait.vhost === undefined ? undefined : this.states.get(wait.vhost);
    const busy = () =>
      (state ? [state] : this.states.select(undefined)).flatMap(({ vhost }) => {
        const queues = [...vhost.queues.values()].filter(
          (queue) => queue.unacked.count > 0 || queue.hasWorkForConsumers,
        );
        return queues.length > 0 ? { vhost, queues } : [];
      });
    const isIdle = async (): Promise<boolean> =>
      (await this.activity.settle(wait.vhost, MAX_TURNS_PER_POLL)) && busy().length === 0;
    if (await this.poll(wait, state, 'it to be idle', isIdle)) return;
    throw new WaitFailed(notIdleReport(busy(), timeoutOf(wait)), true);
  }

  close(): void {
    this.isClosed = true;
    for (const state of this.states.select(undefined)) state.release(CLOSED);
  }

  private stateOf({ vhost = this.broker.settings.defaultVhost }: Wait): VhostState {
    return this.states.get(vhost);
  }

  /** Resolves with false if the time runs out. Rejects once the state, if there is one, has ended. */
  private async poll(
    wait: Wait,
    state: VhostState | undefined,
    subject: string,
    isDone: () => boolean | Promise<boolean>,
  ): Promise<boolean> {
    const endMs = monotonicMs() + timeoutOf(wait);
    if (this.pollingWaits >= MAX_POLLING_WAITS) {
      throw new InvalidInput(
        `${MAX_POLLING_WAITS} waits for a consumer or for idleness are under way, which is the limit`,
      );
    }
    const checkNotEnded = (): void => {
      const cause = this.isClosed ? CLOSED : state?.endedFor;
      if (cause !== undefined) throw WaitFailed.cutShort(cause, subject);
    };
    this.pollingWaits++;
    try {
      for (; ; await pollPause()) {
        checkNotEnded();
        const hasHappened = await isDone();
        checkNotEnded();
        if (hasHappened) return true;
        if (monotonicMs() >= endMs || wait.signal?.aborted) return false;
      }
    } finally {
      this.pollingWaits--;
    }
  }
}

/** A consumer on a frozen connection does not count, so that a test can wait for its application to reconnect. */
function hasLiveConsumer({ vhost, faults }: VhostState, name: string): boolean {
  const queue = vhost.queues.get(name);
  const frozen = new Set(faults?.frozenConnections.map(({ peer }) => peer));
  return queue !== undefined && subscriptionsOf(queue).some(({ host }) => !frozen.has(host.channel.session.info.peer));
}
