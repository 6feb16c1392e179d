import type { Peer } from '../../core/session/peer.ts';
import { stringOf } from '../../message/field.ts';
import { plainTableOf } from '../../message/plain.ts';
import type { Channel } from '../../protocols/amqp091/channel/channel.ts';
import type { Port } from '../../protocols/amqp091/channel/port.ts';
import type { Subscription } from '../../protocols/amqp091/channel/subscription.ts';
import type { Session } from '../../protocols/amqp091/session.ts';
import type { ManagementContext } from '../context.ts';
import { channelStatsOf, countsOf, idlenessOf } from './statistics.ts';

export const channelName = ({ client, number }: Port): string => `${client.peer.name} (${number})`;

export function peerView({ name, network }: Peer) {
  return { name, peer_host: network?.peerHost ?? 'unknown', peer_port: network?.peerPort ?? 0 };
}

export function connectionView({ broker, rates }: ManagementContext, session: Session): object {
  const { peer, agreement, access } = session;
  const { tuning, clientProperties } = agreement;
  const tls = peer.network?.tls;
  return {
    ...peerView(peer),
    host: peer.network?.host,
    port: peer.network?.port,
    node: broker.settings.nodeName,
    vhost: access.vhost,
    user: access.user.name,
    user_provided_name: stringOf(clientProperties.get('connection_name')),
    client_properties: plainTableOf(clientProperties),
    auth_mechanism: agreement.mechanism,
    protocol: peer.network?.overWebSocket ? 'Web AMQP 0-9-1' : 'AMQP 0-9-1',
    type: 'network',
    state: session.isBlocked ? 'blocked' : broker.alarms.reason ? 'blocking' : 'running',
    connected_at: session.connectedAtMs,
    channels: session.channels.length,
    channel_max: tuning.channelMax,
    frame_max: tuning.frameMax,
    timeout: tuning.heartbeat,
    ssl: tls !== undefined,
    ssl_protocol: tls?.protocol ?? null,
    ssl_cipher: tls?.cipher ?? null,
    peer_cert_subject: tls?.certificate?.subject ?? null,
    peer_cert_issuer: tls?.certificate?.issuer ?? null,
    peer_cert_validity: tls?.certificate?.validity ?? null,
    ...countsOf(rates, [session.counter], ['recv_oct', 'send_oct']),
  };
}

export function channelView(
  { broker, rates }: ManagementContext,
  { port, publishing, consuming, deliveries, transaction }: Channel,
): object {
  const { access, peer } = port.client;
  return {
    name: channelName(port),
    number: port.number,
    node: broker.settings.nodeName,
    vhost: access.vhost,
    user: access.user.name,
    connection_details: peerView(peer),
    state: 'running',
    confirm: publishing.isConfirming,
    transactional: transaction !== undefined,
    prefetch_count: consuming.prefetch,
    consumer_count: consuming.subscriptions.size,
    messages_unacknowledged: deliveries.unackedCount,
    messages_unconfirmed: publishing.unconfirmedCount,
    messages_uncommitted: transaction?.publishCount ?? 0,
    acks_uncommitted: transaction?.settlementCount ?? 0,
    message_stats: channelStatsOf(rates, [port.counter]),
    ...idlenessOf(rates, port.counter),
  };
}

export function consumerView({ broker: { settings } }: ManagementContext, subscription: Subscription): object {
  const { queue, terms, host } = subscription;
  const { access, peer } = host.port.client;
  const isSingle = queue.settings.singleActiveConsumer;
  const active = !isSingle || queue.activeConsumer === subscription;
  return {
    consumer_tag: terms.tag,
    queue: { name: queue.name, vhost: access.vhost },
    channel_details: {
      ...peerView(peer),
      name: channelName(host.port),
      number: host.port.number,
      connection_name: peer.name,
      node: settings.nodeName,
      user: access.user.name,
    },
    ack_required: !terms.noAck,
    exclusive: terms.exclusive,
    prefetch_count: terms.prefetch === Infinity ? 0 : terms.prefetch,
    active,
    activity_status: isSingle ? (active ? 'single_active' : 'waiting') : 'up',
    consumer_timeout: Math.min(queue.settings.ackTimeoutMs ?? settings.ackTimeoutMs, Number.MAX_SAFE_INTEGER),
    arguments: plainTableOf(terms.arguments),
  };
}
