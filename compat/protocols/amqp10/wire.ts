// A client's side of AMQP 1.0, frame by frame: for the scenarios, the fuzzer and the benchmark.
import { composite, described, Fields, readDescriptor, type TypeName } from '../../../src/message/amqp10/composite.ts';
import { Decoder } from '../../../src/message/amqp10/decoder.ts';
import { arrayOf, encodeValue } from '../../../src/message/amqp10/encoder.ts';
import { PROPERTY_FIELDS } from '../../../src/message/amqp10/sections.ts';
import { amqp, mapOf, type Value } from '../../../src/message/amqp10/value.ts';
import { AMQP_HEADER, SASL_HEADER } from '../../../src/protocols/amqp10/frames.ts';

const words = (text: string): string[] => text.split(' ');
const TERMINUS = 'address durable expiry-policy timeout dynamic dynamic-node-properties';

/** The fields of each composite type, in order. */
export const FIELD_NAMES: Partial<Record<TypeName, readonly string[]>> = {
  open: words(
    'container-id hostname max-frame-size channel-max idle-time-out outgoing-locales incoming-locales offered-capabilities desired-capabilities properties',
  ),
  begin: words('remote-channel next-outgoing-id incoming-window outgoing-window handle-max'),
  attach: words(
    'name handle role snd-settle-mode rcv-settle-mode source target unsettled incomplete-unsettled initial-delivery-count max-message-size offered-capabilities desired-capabilities properties',
  ),
  flow: words(
    'next-incoming-id incoming-window next-outgoing-id outgoing-window handle delivery-count link-credit available drain echo properties',
  ),
  transfer: words('handle delivery-id delivery-tag message-format settled more rcv-settle-mode state resume aborted'),
  disposition: words('role first last settled state'),
  detach: words('handle closed error'),
  end: ['error'],
  close: ['error'],
  error: words('condition description info'),
  rejected: ['error'],
  modified: words('delivery-failed undeliverable-here message-annotations'),
  source: words(`${TERMINUS} distribution-mode filter default-outcome outcomes capabilities`),
  target: words(`${TERMINUS} capabilities`),
  'sasl-mechanisms': ['mechanisms'],
  'sasl-init': words('mechanism initial-response'),
  'sasl-outcome': ['code'],
  header: words('durable priority ttl first-acquirer delivery-count'),
  properties: PROPERTY_FIELDS,
};

/** A number is a uint, and an object without a `type` and a `value` is a map with strings as keys. */
export type Plain = Value | undefined | boolean | number | string | Buffer | Plain[] | { [key: string]: Plain };
export type PlainFields = Record<string, Plain>;

function typed(plain: Plain): Value {
  if (plain === undefined || plain === null) return null;
  if (typeof plain === 'boolean') return amqp.boolean(plain);
  if (typeof plain === 'number') return amqp.uint(plain);
  if (typeof plain === 'string') return amqp.string(plain);
  if (Buffer.isBuffer(plain)) return amqp.binary(plain);
  if (Array.isArray(plain)) return amqp.list(plain.map(typed));
  return 'type' in plain && 'value' in plain ? (plain as Value) : mapWith('string', plain as PlainFields);
}

function mapWith(keyType: 'string' | 'symbol', fields: PlainFields): Value {
  return mapOf(keyType, Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, typed(value)])));
}

export const symbolMap = (fields: PlainFields): Value => mapWith('symbol', fields);
export const symbols = (...names: string[]): Value => arrayOf('symbol', names.map(amqp.symbol));
export const int = (value: number): Value => ({ type: 'int', value });
export const long = (value: number | bigint): Value => ({ type: 'long', value: BigInt(value) });

export function make(name: TypeName, fields: PlainFields = {}): Value {
  return composite(
    name,
    (FIELD_NAMES[name] ?? []).map((field) => typed(fields[field])),
  );
}

/** A source's filters, each named after its descriptor. */
export function filters(given: PlainFields): Value {
  const pairs = Object.entries(given).map(([name, value]) => [
    name,
    { type: 'described', descriptor: amqp.symbol(name), value: typed(value) },
  ]);
  return mapOf('symbol', Object.fromEntries(pairs));
}

export function frame(
  name: TypeName,
  fields: PlainFields = {},
  payload: Buffer = Buffer.alloc(0),
  channel = 0,
): Buffer {
  const header = Buffer.from([0, 0, 0, 0, 2, Number(name.startsWith('sasl-')), channel >> 8, channel]);
  const bytes = Buffer.concat([header, encodeValue(make(name, fields)), payload]);
  bytes.writeUInt32BE(bytes.length);
  return bytes;
}

export interface MessageParts {
  header?: PlainFields;
  deliveryAnnotations?: PlainFields;
  annotations?: PlainFields;
  properties?: PlainFields;
  applicationProperties?: PlainFields;
  data?: (string | Buffer)[];
  sequences?: Plain[][];
  value?: Plain;
  footer?: PlainFields;
}

export function message(given: string | MessageParts): Buffer {
  const parts = typeof given === 'string' ? { data: [given] } : given;
  const sections = [
    parts.header && make('header', parts.header),
    parts.deliveryAnnotations && described('delivery-annotations', symbolMap(parts.deliveryAnnotations)),
    parts.annotations && described('message-annotations', symbolMap(parts.annotations)),
    parts.properties && make('properties', parts.properties),
    parts.applicationProperties && described('application-properties', mapWith('string', parts.applicationProperties)),
    ...(parts.data ?? []).map((data) => described('data', amqp.binary(Buffer.from(data)))),
    ...(parts.sequences ?? []).map((sequence) => described('amqp-sequence', typed(sequence))),
    'value' in parts ? described('amqp-value', typed(parts.value)) : undefined,
    parts.footer && described('footer', symbolMap(parts.footer)),
  ];
  return Buffer.concat(sections.flatMap((section) => (section ? encodeValue(section) : [])));
}

export const WIDE_WINDOW = 2 ** 31 - 1;
export const BEGIN = { 'next-outgoing-id': 0, 'incoming-window': WIDE_WINDOW, 'outgoing-window': WIDE_WINDOW };

export function saslFrames(mechanism = 'PLAIN', response = '\0guest\0guest'): Buffer[] {
  return [
    SASL_HEADER,
    frame('sasl-init', { mechanism: amqp.symbol(mechanism), 'initial-response': Buffer.from(response) }),
  ];
}

export const openFrames = (open: PlainFields = {}): Buffer[] => [
  AMQP_HEADER,
  frame('open', { 'container-id': 'client', ...open }),
];

export interface Received {
  /** Undefined for a protocol header or an empty frame. */
  readonly performative: Fields | undefined;
  readonly payload: Buffer;
}

/** Cuts what a broker sends into frames. */
export class FrameReader {
  private rest: Buffer = Buffer.alloc(0);

  push(chunk: Buffer): Received[] {
    const frames: Received[] = [];
    const bytes = this.rest.length > 0 ? Buffer.concat([this.rest, chunk]) : chunk;
    let offset = 0;
    while (bytes.length - offset >= 8) {
      const isHeader = bytes[offset] === SASL_HEADER[0];
      const end = offset + (isHeader ? 8 : bytes.readUInt32BE(offset));
      if (end > bytes.length) break;
      const body = new Decoder(bytes, offset + 8, end);
      const performative = body.remaining > 0 ? new Fields(readDescriptor(body), body.value()) : undefined;
      frames.push({ performative, payload: bytes.subarray(isHeader ? offset : body.offset, end) });
      offset = end;
    }
    this.rest = bytes.subarray(offset);
    return frames;
  }
}

const terminusOf = (given: string | PlainFields | undefined): PlainFields =>
  typeof given === 'object' ? given : { address: given };

export function senderFrame(
  handle: number,
  target: string | PlainFields | undefined,
  fields: PlainFields = {},
): Buffer {
  const termini = { source: make('source'), target: make('target', terminusOf(target)) };
  return frame('attach', {
    name: `link-${handle}`,
    handle,
    role: false,
    ...termini,
    'initial-delivery-count': 0,
    ...fields,
  });
}

export function receiverFrame(
  handle: number,
  source: string | PlainFields | undefined,
  fields: PlainFields = {},
): Buffer {
  const termini = { source: make('source', terminusOf(source)), target: make('target') };
  return frame('attach', { name: `link-${handle}`, handle, role: true, ...termini, ...fields });
}
