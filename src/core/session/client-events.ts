// The events of connections, channels and consumers, with RabbitMQ's names and fields.
import { exactTableOf } from '../../message/plain.ts';
import type { ConsumerRequest, Queue } from '../queue/queue.ts';
import type { ChannelContext, SessionContext } from './context.ts';

type ConsumerFacts = ConsumerRequest & { readonly tag: string };

/** A session in the broker's own process is not listed anywhere, and has no events either. */
function emit({ vhost, access, info }: SessionContext, name: string, fields: () => object): void {
  const { events } = vhost;
  const user = access.user.name;
  if (info.peer.network) events?.actingAs(user, () => events.emit(name, { vhost: vhost.name, ...fields() }));
}

const nameOf = ({ session, number }: ChannelContext): string => `${session.info.peer.name} (${number})`;

export function emitConnection(session: SessionContext, change: 'created' | 'closed'): void {
  emit(session, `connection.${change}`, () => {
    const { peer, protocol, mechanism, clientProperties, tuning } = session.info;
    const client_properties = exactTableOf(clientProperties);
    return {
      name: peer.name,
      pid: peer.name,
      user: session.access.user.name,
      user_provided_name: client_properties.connection_name,
      client_properties,
      protocol,
      auth_mechanism: mechanism,
      host: peer.network?.host,
      port: peer.network?.port,
      peer_host: peer.network?.peerHost,
      peer_port: peer.network?.peerPort,
      ssl: peer.network?.tls !== undefined,
      channel_max: tuning?.channelMax,
      frame_max: tuning?.frameMax,
      timeout: tuning?.heartbeat,
    };
  });
}

export function emitChannel(channel: ChannelContext, change: 'created' | 'closed'): void {
  const { session, number } = channel;
  emit(session, `channel.${change}`, () => {
    const name = nameOf(channel);
    return { name, pid: name, number, connection: session.info.peer.name, user: session.access.user.name };
  });
}

export function emitConsumer(
  channel: ChannelContext,
  queue: Queue,
  options: ConsumerFacts,
  change: 'created' | 'deleted',
): void {
  emit(channel.session, `consumer.${change}`, () => ({
    consumer_tag: options.tag,
    queue: queue.name,
    channel: nameOf(channel),
    exclusive: options.exclusive,
    ack_required: !options.noAck,
    prefetch_count: options.prefetch === queue.type.defaultPrefetch ? 0 : options.prefetch,
    arguments: exactTableOf(options.arguments),
  }));
}
