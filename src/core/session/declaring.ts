import type { Kind } from '../../auth/rights.ts';
import { DIRECT_REPLY_TO } from '../../message/properties.ts';
import { authorityOf } from '../../runtime/addresses.ts';
import { audit } from '../../runtime/audit.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDefinition } from '../../storage/catalog/definitions.ts';
import type { Pending } from '../queue/delivery-loop.ts';
import type { DeleteConditions, Queue } from '../queue/queue.ts';
import { actingAs } from '../vhost/events.ts';
import { checkNotDefaultExchange, withoutLineBreaks } from '../vhost/names.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { Requester } from './adapter.ts';
import { type SessionContext, whenSynced } from './context.ts';

export interface QueueStatus {
  readonly queue: string;
  readonly messageCount: number;
  readonly consumerCount: number;
}

/** Declares, binds, purges and deletes for a session. The reply to a durable change waits until it is stored. */
export class Declaring {
  constructor(private readonly session: SessionContext) {}

  private get vhost(): VirtualHost {
    return this.session.vhost;
  }

  /** Throws unless the exchange exists. */
  checkExchange(given: string): void {
    const name = withoutLineBreaks(given);
    checkNotDefaultExchange(name);
    this.checkMayLookUp('exchange', name);
    this.vhost.exchange(name);
  }

  declareExchange(definition: ExchangeDefinition, requester: Requester): Pending {
    const name = withoutLineBreaks(definition.name);
    this.asUser(() => this.vhost.rules.declareExchange({ ...definition, name }, this.session));
    return this.reply(requester, definition.durable, undefined);
  }

  deleteExchange(given: string, ifUnused: boolean, requester: Requester): Pending {
    const exchange = withoutLineBreaks(given);
    const wasDurable = this.vhost.exchanges.get(exchange)?.definition.durable;
    const isDurable = this.asUser(() => this.vhost.rules.deleteExchange(exchange, ifUnused, this.session));
    if (wasDurable) this.audit('exchange.delete', { exchange });
    return this.reply(requester, isDurable, undefined);
  }

  bind(binding: BindingDefinition, requester: Requester): Pending {
    const isDurable = this.asUser(() => this.vhost.rules.bind(normalised(binding), this.session));
    return this.reply(requester, isDurable, undefined);
  }

  unbind(binding: BindingDefinition, requester: Requester): Pending {
    const isDurable = this.asUser(() => this.vhost.rules.unbind(normalised(binding), this.session));
    return this.reply(requester, isDurable, undefined);
  }

  /**
   * With `passive`, it only looks the queue up. An empty name asks for a generated one, and `onNamed` hears the
   * queue's name at once.
   */
  declareQueue(
    { passive, ...given }: QueueDefinition & { readonly passive?: boolean },
    requester: Requester<QueueStatus>,
    onNamed?: (name: string) => void,
  ): Pending {
    const { vhost, session } = this;
    const name = withoutLineBreaks(given.name);
    if (name.startsWith(DIRECT_REPLY_TO)) {
      // Responders declare a reply address to learn whether its requester is still there.
      if (!vhost.replies.isLive(name)) throw vhost.missing('queue', name);
      onNamed?.(name);
      return this.reply(requester, false, { queue: name, messageCount: 0, consumerCount: 1 });
    }
    if (passive) this.checkMayLookUp('queue', name);
    const queue = passive
      ? vhost.queue(name, session)
      : this.asUser(() => vhost.rules.declareQueue({ ...given, name }, session, requester.channel));
    onNamed?.(queue.name);
    queue.noteUse();
    return this.whenUpToDate(queue, requester, () => {
      const status = { queue: queue.name, messageCount: queue.readyCount, consumerCount: queue.reportedConsumerCount };
      return this.reply(requester, !passive && queue.definition.durable, status);
    });
  }

  /** Replies with the number of messages that were removed, as `deleteQueue` does. */
  purgeQueue(name: string, requester: Requester<number>): Pending {
    const queue = this.vhost.queueForReading(name, this.session);
    return this.whenUpToDate(queue, requester, () => {
      const messages = queue.purge();
      if (!queue.definition.exclusive) this.audit('queue.purge', { queue: queue.name }, { messages });
      return this.reply(requester, queue.definition.durable, messages);
    });
  }

  deleteQueue(name: string, conditions: DeleteConditions, requester: Requester<number>): Pending {
    const queue = this.vhost.findQueueForDeleting(withoutLineBreaks(name), this.session);
    // The reply waits even if there is no such queue, because its deletion may not be stored yet.
    if (!queue) return this.reply(requester, true, 0);
    return this.whenUpToDate(queue, requester, () => {
      const { durable, exclusive } = queue.definition;
      const messages = this.asUser(() => this.vhost.rules.deleteQueue(queue, conditions));
      // Deleting a temporary queue is routine, and would flood the audit log.
      if (durable || (!exclusive && messages > 0)) this.audit('queue.delete', { queue: queue.name }, { messages });
      return this.reply(requester, durable, messages);
    });
  }

  /** For a queue that the broker made for one of the client's links. It needs no permission. */
  deleteOwnQueue(queue: Queue): void {
    this.asUser(() => this.vhost.rules.deleteQueue(queue, { ifUnused: false, ifEmpty: false }));
  }

  private asUser<Result>(act: () => Result): Result {
    return actingAs(this.vhost.events, this.session.access.user.name, act);
  }

  /** The HTTP API writes the lines for its own sessions, because only it knows their clients. */
  private audit(action: string, names: Record<string, string>, details?: object): void {
    const { logger, access, info, vhost } = this.session;
    const { network } = info.peer;
    if (!network) return;
    const [peer, target] = [authorityOf(network.peerHost, network.peerPort), { vhost: vhost.name, ...names }];
    audit(logger, { user: access.user.name, peer, action, target, details });
  }

  /** Any one of the three permissions is enough for a passive declare. */
  checkMayLookUp(kind: Kind, name: string): void {
    const { access, info } = this.session;
    if ((['configure', 'write', 'read'] as const).some((right) => access.allows(right, kind, name))) return;
    this.vhost.advisor?.warn('passiveDeclare', { [kind]: name, peer: info.peer.name });
    if (this.vhost.version.passiveDeclareNeedsPermission) access.check('configure', kind, name);
  }

  private whenUpToDate<Result>(queue: Queue, requester: Requester<Result>, act: () => Pending): Pending {
    return queue.whenUpToDate(() => (requester.isWaiting() ? act() : undefined));
  }

  private reply<Result>({ reply, onStoring }: Requester<Result>, isDurable: boolean, result: Result): Pending {
    if (isDurable) this.session.noteChange();
    if (!isDurable || !reply) return void reply?.(result);
    const replied = whenSynced(this.vhost.journal, () => reply(result));
    return onStoring ? onStoring(replied) : replied;
  }
}

function normalised(binding: BindingDefinition): BindingDefinition {
  return { ...binding, source: withoutLineBreaks(binding.source), destination: withoutLineBreaks(binding.destination) };
}
