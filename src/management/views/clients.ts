import type { Channel } from '../../core/session/channel.ts';
import type { ChannelContext } from '../../core/session/context.ts';
import type { Peer } from '../../core/session/peer.ts';
import type { Session } from '../../core/session/session.ts';
import type { Subscription } from '../../core/session/subscription.ts';
import { stringOf } from '../../message/field.ts';
import { tableToJson } from '../../message/json-values.ts';
import type { ManagementContext } from '../context.ts';
import { channelStatsOf, countsOf, idleSinceOf, sum } from './statistics.ts';

export const channelName = ({ session, number }: ChannelContext): string => `${session.info.peer.name} (${number})`;

export function peerView({ name, network }: Peer) {
  return { name, peer_host: network?.peerHost ?? 'unknown', peer_port: network?.peerPort ?? 0 };
}

export function connectionView({ broker, rates }: ManagementContext, session: Session): object {
  const { access, info } = session;
  const { peer, tuning, clientProperties } = info;
  const tls = peer.network?.tls;
  return {
    ...peerView(peer),
    host: peer.network?.host,
    port: peer.network?.port,
    node: broker.settings.nodeName,
    vhost: access.vhost,
    user: access.user.name,
    user_who_performed_action: access.user.name,
    user_provided_name: stringOf(clientProperties.get('connection_name')),
    client_properties: tableToJson(clientProperties),
    container_id: session.info.containerId,
    auth_mechanism: info.mechanism,
    protocol: info.protocol,
    type: 'network',
    state: session.flow.isBlocked ? 'blocked' : broker.alarms.reason ? 'blocking' : 'running',
    connected_at: session.connectedAtMs,
    channels: session.channels.size,
    channel_max: tuning?.channelMax,
    frame_max: tuning?.frameMax,
    timeout: tuning?.heartbeat,
    ssl: tls !== undefined,
    ssl_protocol: tls?.protocol ?? null,
    ssl_cipher: tls?.cipher ?? null,
    peer_cert_subject: tls?.certificate?.subject ?? null,
    peer_cert_issuer: tls?.certificate?.issuer ?? null,
    peer_cert_validity: tls?.certificate?.validity ?? null,
    ...countsOf(rates, [session.counter], ['recv_oct', 'send_oct']),
  };
}

export function channelView({ broker, rates }: ManagementContext, channel: Channel): object {
  const { publishing, consuming, deliveries, transaction, uncommitted } = channel;
  const { access, info } = channel.session;
  return {
    name: channelName(channel),
    number: channel.number,
    node: broker.settings.nodeName,
    vhost: access.vhost,
    user: access.user.name,
    user_who_performed_action: access.user.name,
    connection_details: peerView(info.peer),
    state: 'running',
    confirm: publishing.isConfirming,
    transactional: transaction !== undefined,
    prefetch_count: consuming.prefetch,
    consumer_count: consuming.subscriptions.size,
    messages_unacknowledged: deliveries.unackedCount,
    messages_unconfirmed: publishing.unconfirmedCount,
    messages_uncommitted: sum([...uncommitted], ({ publishCount }) => publishCount),
    acks_uncommitted: sum([...uncommitted], ({ settlementCount }) => settlementCount),
    message_stats: channelStatsOf(rates, [channel.counter]),
    idle_since: idleSinceOf(rates, channel.counter),
  };
}

export function consumerView({ broker: { settings } }: ManagementContext, subscription: Subscription): object {
  const { queue, options, host } = subscription;
  const { access, info } = host.channel.session;
  const { peer } = info;
  const isSingle = queue.settings.singleActiveConsumer;
  const active = !isSingle || queue.activeConsumer === subscription;
  return {
    consumer_tag: options.tag,
    queue: { name: queue.name, vhost: access.vhost },
    channel_details: {
      ...peerView(peer),
      name: channelName(host.channel),
      number: host.channel.number,
      connection_name: peer.name,
      node: settings.nodeName,
      user: access.user.name,
    },
    ack_required: !options.noAck,
    exclusive: options.exclusive,
    prefetch_count: options.prefetch === Infinity ? 0 : options.prefetch,
    active,
    activity_status: isSingle ? (active ? 'single_active' : 'waiting') : 'up',
    consumer_timeout: Math.min(
      subscription.ackTimeoutMs ?? queue.settings.ackTimeoutMs ?? settings.ackTimeoutMs,
      Number.MAX_SAFE_INTEGER,
    ),
    arguments: tableToJson(options.arguments),
  };
}
