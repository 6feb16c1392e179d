import { duplexPair } from 'node:stream';
import type { User } from '../../auth/user.ts';
import type { Broker } from '../../core/broker/broker.ts';
import { NO_BYTES } from '../../message/bytes.ts';
import { field, tableOf } from '../../message/field.ts';
import { FRAME_MAX, SIDE_CHANNEL } from '../../protocols/amqp091/client/connection.ts';
import { clientPropertiesWith } from '../../protocols/amqp091/client/login.ts';
import type { AmqpUri } from '../../protocols/amqp091/client/uri.ts';
import { handoffStateOf, PROTOCOL } from '../../protocols/amqp091/handoff-state.ts';
import type { End } from './end.ts';
import { HEARTBEAT_SECONDS, RemoteEnd, type RemoteOptions } from './remote-end.ts';

const TUNING = { channelMax: SIDE_CHANNEL, frameMax: FRAME_MAX, heartbeat: HEARTBEAT_SECONDS };

/** A local end whose vhost is on another node. The cluster relays it as it does a client that has just logged in. */
export function openRelayedEnd(broker: Broker, user: User, uri: AmqpUri, options: RemoteOptions): Promise<End> {
  const [{ vhost }, { name }] = [uri, options];
  const [near, far] = duplexPair();
  near.on('end', () => near.destroy()).on('close', () => far.destroy());
  far.on('error', () => {}).on('close', () => near.destroy());
  const clientProperties = clientPropertiesWith(tableOf({ connection_name: field.string(name) }));
  const state = handoffStateOf({ user, vhost, mechanism: '', tuning: TUNING, clientProperties });
  return RemoteEnd.over(near, uri, options, async (link) => {
    const opened = link.expect('connection.open-ok');
    const peer = { name, isLoopback: true };
    broker.clients.handoff?.handOff({
      protocol: PROTOCOL,
      socket: far,
      peer,
      user,
      vhost,
      state,
      earlyBytes: NO_BYTES,
    });
    await opened;
    link.tune(TUNING.frameMax, TUNING.heartbeat);
    return tableOf({ cluster_name: field.string(broker.federationName) });
  });
}
