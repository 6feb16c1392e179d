// What `open` settles, and the broker's answer to it.
import type { Broker } from '../../core/broker/broker.ts';
import { composite, type Fields } from '../../message/amqp10/composite.ts';
import { tableOfPairs } from '../../message/amqp10/convert.ts';
import { arrayOf, encodeValue } from '../../message/amqp10/encoder.ts';
import { amqp, mapOf, type Value } from '../../message/amqp10/value.ts';
import { type FieldTable, field, stringOf } from '../../message/field.ts';
import { Reader } from '../../message/reader.ts';
import { readTable, writeTable } from '../../message/table.ts';
import { Writer } from '../../message/writer.ts';
import { serverPropertiesOf } from '../shared/server-properties.ts';
import { connectionError } from './errors.ts';

const MIN_FRAME_BYTES = 512;
const MIN_IDLE_MS = 1000;
const NO_LIMIT = 2 ** 32 - 1;
/** For a broker whose `frame_max` is 0. A message of any size fits in many frames. */
const LARGEST_FRAME_BYTES = 16 * 1024 * 1024;
/** A connection keeps its client's properties, which decoded may take 100 times their size. */
const MAX_PROPERTIES_BYTES = 16 * 1024;
const VHOST_PREFIX = 'vhost:';

export interface Handshake {
  readonly mechanism: string;
  readonly containerId: string;
  /** The largest frame that the client takes. */
  readonly frameMax: number;
  readonly channelMax: number;
  /** How long the client bears silence, or 0. */
  readonly idleMs: number;
  readonly clientProperties: FieldTable;
}

export function vhostOf(open: Fields, { settings }: Broker): string {
  const hostname = open.text(1);
  return hostname?.startsWith(VHOST_PREFIX) ? hostname.slice(VHOST_PREFIX.length) : settings.defaultVhost;
}

export function handshakeOf(open: Fields, mechanism: string, { settings }: Broker): Handshake {
  const [frameMax, idleMs] = [open.number(2) ?? NO_LIMIT, open.number(4) ?? 0];
  if (frameMax < MIN_FRAME_BYTES)
    throw connectionError(
      'frame-size-too-small',
      `max-frame-size is ${frameMax}, and must be at least ${MIN_FRAME_BYTES}`,
    );
  if (idleMs > 0 && idleMs < MIN_IDLE_MS)
    throw connectionError('not-allowed', `idle-time-out is ${idleMs} ms, and must be at least ${MIN_IDLE_MS}`);
  if (encodeValue(open.at(9)).length > MAX_PROPERTIES_BYTES)
    throw connectionError('resource-limit-exceeded', `the properties of open may take ${MAX_PROPERTIES_BYTES} bytes`);
  return {
    mechanism,
    containerId: open.required(open.text(0), 'container-id'),
    frameMax,
    channelMax: Math.min(open.number(3) ?? NO_LIMIT, settings.maxSessionsPerConnection - 1),
    idleMs,
    clientProperties: tableOfPairs(open.pairs(9)),
  };
}

/** The largest frame that the broker takes. */
export const frameMaxOf = ({ settings }: Broker): number => settings.frameMax || LARGEST_FRAME_BYTES;

export function openOf(broker: Broker, { channelMax }: Handshake): Value {
  const { nodeName, heartbeatSeconds } = broker.settings;
  const properties = [['node', field.string(nodeName)] as const, ...serverPropertiesOf(broker)];
  const texts = properties
    .filter(([name, { type }]) => type === 'S' && name !== 'federation_name')
    .map(([name, text]) => [name, amqp.string(stringOf(text))]);
  return composite('open', [
    amqp.string(broker.clusterName),
    null,
    amqp.uint(frameMaxOf(broker)),
    amqp.ushort(channelMax),
    // The specification advises announcing half of the real limit.
    amqp.uint(500 * heartbeatSeconds),
    null,
    null,
    arrayOf('symbol', ['LINK_PAIR_V1_0', 'ANONYMOUS-RELAY'].map(amqp.symbol)),
    null,
    mapOf('symbol', Object.fromEntries(texts)),
  ]);
}

/** For the node of a cluster that owns the vhost. */
export function stateOf({ clientProperties, ...others }: Handshake): string {
  const writer = new Writer();
  writeTable(writer, clientProperties);
  return JSON.stringify({ ...others, clientProperties: writer.take().toString('base64') });
}

export function handshakeFrom(state: string): Handshake {
  const { clientProperties, ...others } = JSON.parse(state);
  return { ...others, clientProperties: readTable(new Reader(Buffer.from(clientProperties, 'base64'))) };
}
