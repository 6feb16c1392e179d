import { createHash } from 'node:crypto';
import { bindingJson, exchangeJson, queueJson, vhostJson } from '../../core/definitions/export.ts';
import type { Queue } from '../../core/queue/queue.ts';
import { WorkQueue } from '../../core/queue/work-queue.ts';
import { Session } from '../../core/session/session.ts';
import { subscriptionsOf } from '../../core/session/subscription.ts';
import type { Exchange } from '../../core/vhost/exchange.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { tableFingerprint } from '../../message/fingerprint.ts';
import { encodeText, isWellFormed } from '../../message/text.ts';
import type { BindingDefinition } from '../../storage/catalog/definitions.ts';
import type { ManagementContext } from '../context.ts';
import type { Survey } from '../queue-heads.ts';
import { peerView } from './clients.ts';
import { channelStatsOf, countsOf, depthsOf, idleSinceOf, queueStatsOf } from './statistics.ts';

export function vhostView({ broker, rates }: ManagementContext, vhost: VirtualHost): object {
  return {
    ...vhostJson(vhost),
    default_queue_type: vhost.defaultQueueType,
    protected_from_deletion: vhost.profile.protectedFromDeletion ?? false,
    tracing: vhost.profile.tracing ?? false,
    cluster_state: { [broker.settings.nodeName]: vhost.isOpen ? 'running' : 'stopped' },
    ...depthsOf(rates, [vhost]),
    ...countsOf(rates, [vhost.counter], ['recv_oct', 'send_oct']),
    message_stats: channelStatsOf(rates, [vhost.counter]),
  };
}

/** A field that does not apply is undefined. Spreading objects into this one would double the cost of a long list. */
export function queueView({ broker, rates }: ManagementContext, vhost: VirtualHost, queue: Queue, survey: Survey) {
  const { policy, settings, unacked, durable } = queue;
  const node = broker.settings.nodeName;
  const owner = vhost.ownerOf(queue);
  const subscriptions = subscriptionsOf(queue);
  const [definition, depths] = [queueJson(queue), depthsOf(rates, [queue])];
  const work = queue instanceof WorkQueue ? queue : undefined;
  const classic = queue.type.name === 'classic' ? work : undefined;
  const quorum = settings.countsDeliveries ? queue : undefined;
  const resident = work?.inspector.resident;
  const capacity = work && rates.consumerCapacityOf(work);
  return {
    name: definition.name,
    durable: definition.durable,
    auto_delete: definition.auto_delete,
    arguments: definition.arguments,
    vhost: vhost.name,
    type: queue.type.name,
    exclusive: queue.definition.exclusive,
    internal: false,
    internal_owner: false,
    owner_pid_details: owner instanceof Session ? peerView(owner.info.peer) : undefined,
    node,
    state: 'running',
    policy: policy.name,
    operator_policy: policy.operatorName,
    effective_policy_definition: policy.definition,
    consumers: queue.consumerCount,
    exclusive_consumer_tag: subscriptions.find(({ exclusive }) => exclusive && queue.type.hasExclusiveConsumers)?.tag,
    single_active_consumer_tag: subscriptions.find((consumer) => consumer === queue.activeConsumer)?.tag,
    messages: depths.messages,
    messages_details: depths.messages_details,
    messages_ready: depths.messages_ready,
    messages_ready_details: depths.messages_ready_details,
    messages_unacknowledged: depths.messages_unacknowledged,
    messages_unacknowledged_details: depths.messages_unacknowledged_details,
    messages_persistent: durable.count,
    message_bytes: queue.messageBytes,
    message_bytes_ready: queue.readyBytes,
    message_bytes_unacknowledged: unacked.bytes,
    message_bytes_persistent: durable.bytes,
    consumer_capacity: capacity,
    consumer_utilisation: capacity,
    memory: work?.inspector.heldBytes,
    messages_ram: resident?.count,
    message_bytes_ram: resident?.bytes,
    messages_ready_ram: classic && survey.readyInMemory(classic),
    messages_unacknowledged_ram: classic && survey.unackedInMemory(classic),
    head_message_timestamp: survey.headTimestamp(queue),
    oldest_ready_age_ms: survey.readyAgeMs(queue),
    oldest_unacked_age_ms: survey.unackedAgeMs(queue),
    message_stats: queueStatsOf(rates, [queue.counter]),
    idle_since: idleSinceOf(rates, queue.counter),
    delivery_limit: quorum && (settings.deliveryLimit === Infinity ? 'unlimited' : settings.deliveryLimit),
    messages_dlx: quorum?.deadLetters.count,
    message_bytes_dlx: quorum?.deadLetters.bytes,
    messages_delayed: settings.retryDelay || queue.delayedCount > 0 ? quorum?.delayedCount : undefined,
    leader: quorum && node,
    members: quorum && [node],
    online: quorum && [node],
  };
}

export function exchangeView({ rates }: ManagementContext, vhost: VirtualHost, exchange: Exchange): object {
  return {
    ...exchangeJson(exchange),
    vhost: vhost.name,
    policy: exchange.policyName,
    message_stats: countsOf(rates, [exchange.counter], ['publish_in', 'publish_out']),
  };
}

export function bindingView(vhost: VirtualHost, binding: BindingDefinition): object {
  return { ...bindingJson(binding), vhost: vhost.name, properties_key: propertiesKeyOf(binding) };
}

/** Identifies a binding among those between the same two ends: its form-encoded key, and a hash of any arguments. */
export function propertiesKeyOf({ routingKey, arguments: given }: BindingDefinition): string {
  const key = new URLSearchParams([['', routingKey]]).toString().slice(1).replaceAll('*', '%2A');
  // Form-encoding makes all bytes that are not UTF-8 alike, so such a key is hashed too.
  const isExact = isWellFormed(routingKey);
  if (given.size === 0 && isExact) return key || '~';
  const hash = createHash('sha256').update(tableFingerprint(given), 'latin1');
  if (!isExact) hash.update(encodeText(routingKey));
  return `${key}~${hash.digest('base64url').slice(0, 11)}`;
}
