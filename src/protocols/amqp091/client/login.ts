// The client's half of the handshake.

import { EMPTY_TABLE, type FieldTable, field, tableOf } from '../../../message/field.ts';
import { writeTable } from '../../../message/table.ts';
import { Writer } from '../../../message/writer.ts';
import { VERSION } from '../../../runtime/version.ts';
import { PROTOCOL_HEADER } from '../codec/frame-parser.ts';
import { type ClientConnection, FRAME_MAX, SIDE_CHANNEL } from './connection.ts';
import { type AmqpUri, type Mechanism, MIN_FRAME_MAX } from './uri.ts';

const TABLE_SIZE_BYTES = 4;
const CAPABILITIES = ['authentication_failure_close', 'consumer_cancel_notify', 'connection.blocked'];

export interface Login extends Pick<AmqpUri, 'username' | 'password' | 'vhost'> {
  readonly mechanisms?: readonly Mechanism[];
  /** Without it there are no heartbeats. Otherwise it is the client's wish, and 0 leaves the choice to the broker. */
  readonly heartbeatSeconds?: number | undefined;
  readonly frameMax?: number | undefined;
  /** Further client properties, such as `connection_name`. */
  readonly properties?: FieldTable;
}

export function clientPropertiesWith(properties = EMPTY_TABLE): FieldTable {
  const capabilities = field.table(new Map(CAPABILITIES.map((name) => [name, field.boolean(true)])));
  return new Map([
    ...tableOf({ product: field.string('leveret'), version: field.string(VERSION), capabilities }),
    ...properties,
  ]);
}

/** Resolves with the broker's properties once the vhost is open. */
export async function logIn(connection: ClientConnection, login: Login): Promise<FieldTable> {
  const { mechanisms = ['PLAIN'], heartbeatSeconds: wish } = login;
  connection.write(PROTOCOL_HEADER);
  const greeting = await connection.expect('connection.start');
  const mechanism = mechanisms.find((name) => greeting.mechanisms.split(' ').includes(name));
  if (!mechanism) throw new Error(`the broker does not offer the login mechanism ${mechanisms.join(' or ')}`);
  const [clientProperties, response] = [clientPropertiesWith(login.properties), responseOf(mechanism, login)];
  const offer = await connection.call(
    { name: 'connection.start-ok', clientProperties, mechanism, response, locale: 'en_US' },
    'connection.tune',
  );
  const frameMax = Math.min(offer.frameMax || FRAME_MAX, login.frameMax || FRAME_MAX, FRAME_MAX);
  if (frameMax < MIN_FRAME_MAX) throw new Error(`the broker's frame-max is below the minimum of ${MIN_FRAME_MAX}`);
  const heartbeat = wish === undefined ? 0 : negotiated(wish, offer.heartbeat);
  const channelMax = negotiated(SIDE_CHANNEL, offer.channelMax);
  connection.send({ name: 'connection.tune-ok', channelMax, frameMax, heartbeat });
  connection.tune(frameMax, heartbeat);
  await connection.call({ name: 'connection.open', virtualHost: login.vhost }, 'connection.open-ok');
  return greeting.serverProperties;
}

/** The lower value, where 0 means that a side sets none. */
const negotiated = (ours: number, theirs: number): number => Math.min(ours || theirs, theirs || ours);

function responseOf(mechanism: Mechanism, { username = 'guest', password = 'guest' }: Login): Buffer {
  if (mechanism !== 'AMQPLAIN') return Buffer.from(mechanism === 'PLAIN' ? `\0${username}\0${password}` : '');
  const writer = new Writer();
  writeTable(writer, tableOf({ LOGIN: field.string(username), PASSWORD: field.string(password) }));
  return writer.take().subarray(TABLE_SIZE_BYTES);
}
