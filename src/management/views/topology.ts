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
import type { Rates } from '../rates.ts';
import { peerView } from './clients.ts';
import { channelStatsOf, countsOf, depthsOf, idlenessOf, queueStatsOf } from './statistics.ts';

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

export function queueView(
  { broker, rates }: ManagementContext,
  vhost: VirtualHost,
  queue: Queue,
  survey: Survey,
): object {
  const { policy, settings, unacked, durable, readyBytes } = queue;
  const node = broker.settings.nodeName;
  const owner = vhost.ownerOf(queue);
  const subscriptions = subscriptionsOf(queue);
  const exclusive = subscriptions.find((consumer) => consumer.exclusive && queue.type.hasExclusiveConsumers);
  const active = subscriptions.find((consumer) => consumer === queue.activeConsumer);
  return {
    ...queueJson(queue),
    vhost: vhost.name,
    type: queue.type.name,
    exclusive: queue.definition.exclusive,
    internal: false,
    internal_owner: false,
    ...(owner instanceof Session && { owner_pid_details: peerView(owner.info.peer) }),
    node,
    state: 'running',
    ...(policy.name !== undefined && { policy: policy.name }),
    ...(policy.operatorName !== undefined && { operator_policy: policy.operatorName }),
    effective_policy_definition: policy.definition,
    consumers: queue.consumerCount,
    ...(exclusive && { exclusive_consumer_tag: exclusive.tag }),
    ...(active && { single_active_consumer_tag: active.tag }),
    ...depthsOf(rates, [queue]),
    messages_persistent: durable.count,
    message_bytes: queue.messageBytes,
    message_bytes_ready: readyBytes,
    message_bytes_unacknowledged: unacked.bytes,
    message_bytes_persistent: durable.bytes,
    ...(queue instanceof WorkQueue && workQueueFigures(rates, queue, survey)),
    oldest_ready_age_ms: survey.readyAgeMs(queue),
    oldest_unacked_age_ms: survey.unackedAgeMs(queue),
    message_stats: queueStatsOf(rates, [queue.counter]),
    ...idlenessOf(rates, queue.counter),
    ...(settings.countsDeliveries && {
      delivery_limit: settings.deliveryLimit === Infinity ? 'unlimited' : settings.deliveryLimit,
      messages_dlx: queue.deadLetters.count,
      message_bytes_dlx: queue.deadLetters.bytes,
      ...((settings.retryDelay || queue.delayedCount > 0) && { messages_delayed: queue.delayedCount }),
      leader: node,
      members: [node],
      online: [node],
    }),
  };
}

function workQueueFigures(rates: Rates, queue: WorkQueue, survey: Survey): object {
  const { resident, heldBytes } = queue.inspector;
  const capacity = rates.consumerCapacityOf(queue);
  return {
    consumer_capacity: capacity,
    consumer_utilisation: capacity,
    memory: heldBytes,
    messages_ram: resident.count,
    message_bytes_ram: resident.bytes,
    ...(queue.type.name === 'classic' && {
      messages_ready_ram: survey.readyInMemory(queue),
      messages_unacknowledged_ram: survey.unackedInMemory(queue),
    }),
    head_message_timestamp: survey.headTimestamp(queue),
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
