// Everything that the comparison with RabbitMQ ignores, each with its reason. Nothing is ignored elsewhere.
import { type Field, type FieldTable, field } from '../../../src/message/field.ts';
import type { MethodOf } from '../../../src/protocols/amqp091/codec/generated/protocol.ts';
import type { Received } from '../../wire-client.ts';
import { showMethod } from './notation.ts';

const GENERATED_NAME = /(amq\.(?:gen|ctag)-)[\w-]{22}(?![\w-])/g;
const REPLY_PREFIX = 'amq.rabbitmq.reply-to.';
/** These describe the installation, so only their presence and type are compared. */
const SELF_DESCRIPTIONS = ['cluster_name', 'copyright', 'information', 'platform'];
/**
 * Seconds from 2017 to 2286. Scenarios send no timestamp in this range, so any such value is from the broker's clock.
 */
const PRESENT = { from: 1_500_000_000n, to: 10_000_000_000n };
const isPresent = (seconds = 0n): boolean => seconds >= PRESENT.from && seconds < PRESENT.to;

/** Where RabbitMQ prints an Erlang term, Leveret says the cause in words. The text around the term must match. */
const ERLANG_TERMS = [
  // The reason that ends a refusal: a tuple, a string or an atom.
  /(?<= invalid (arg '.*' for .* in vhost '\/'|expiration '.*'|message): )([{"].*|[a-z]+(_[a-z]+)+)$/,
  // A dump of the offending frame.
  /(?<= (FRAME_ERROR|UNEXPECTED_FRAME) - )(type \d+, |cannot decode ).*$/,
  // A binary, and an atom with quotes of its own.
  /<<(".*")?>>/,
  /(?<=')'[\w-]+'(?=')/,
];

/** Turns what arrives into transcript lines that are the same on every run. */
export class Normaliser {
  private readonly aliases = new Map<string, string>();

  constructor(private readonly vhost: string) {}

  line({ method, properties, body }: Received): string {
    // A reply address is opaque, and different each time.
    if (properties?.replyTo?.startsWith(REPLY_PREFIX)) this.alias(REPLY_PREFIX, properties.replyTo);
    const headers = properties?.headers && normaliseTable(properties.headers);
    const replyTo = properties?.replyTo && this.anonymous(properties.replyTo);
    const steady = method.name === 'connection.start' ? normaliseConnectionStart(method) : method;
    const named = mapStrings(steady, (text) => this.anonymous(text));
    // The broker stamps an MQTT message that expires. Any time of the present is shown as the first.
    const timestamp = isPresent(properties?.timestamp) ? PRESENT.from : properties?.timestamp;
    return showMethod(named, { ...properties, headers, replyTo, timestamp }, body);
  }

  /** Lets a scenario use a generated name by its alias, such as `amq.gen-<1>`. */
  withRealNames<Fields extends object>(fields: Fields): Fields {
    return mapStrings(fields, (text) => [...this.aliases].find(([, alias]) => alias === text)?.[0] ?? text);
  }

  anonymous(text: string): string {
    // Generated names are random. They are numbered in order of appearance, and only if they have RabbitMQ's form.
    for (const [name, prefix = ''] of text.matchAll(GENERATED_NAME)) this.alias(prefix, name);
    const aliased = [...this.aliases].reduce((result, [name, alias]) => result.replaceAll(name, alias), text);
    // Each recording is made in a vhost of its own.
    return aliased.replaceAll(this.vhost, '/');
  }

  private alias(prefix: string, name: string): void {
    if (this.aliases.has(name)) return;
    const earlier = [...this.aliases.keys()].filter((known) => known.startsWith(prefix));
    this.aliases.set(name, `${prefix}<${earlier.length + 1}>`);
  }
}

/** Whether confirms come singly or as one `multiple` is a matter of timing, so each publish gets a line of its own. */
export function confirmedTags(confirm: MethodOf<'basic.ack' | 'basic.nack'>, unconfirmed: Set<number>): number[] {
  const earlier = confirm.multiple ? [...unconfirmed].filter((tag) => tag < confirm.deliveryTag) : [];
  return [...earlier, confirm.deliveryTag];
}

/** AMQP orders frames only within a channel, so what one step causes is listed channel by channel. */
export function inChannelOrder<Line extends { channel: number }>(lines: Line[]): Line[] {
  return lines.toSorted((left, right) => left.channel - right.channel);
}

export function agrees(recorded: string, observed: string): boolean {
  if (observed === recorded) return true;
  const term = ERLANG_TERMS.map((pattern) => pattern.exec(recorded)).find(Boolean);
  if (!term) return false;
  const [before, after] = [recorded.slice(0, term.index), recorded.slice(term.index + term[0].length)];
  return observed.startsWith(before) && observed.endsWith(after) && observed.length > before.length + after.length;
}

/** RabbitMQ sorts headers and Leveret keeps the publisher's order. One scenario checks that difference. */
function normaliseTable(table: FieldTable): FieldTable {
  const sorted = [...table].sort(([left], [right]) => (left < right ? -1 : 1));
  return new Map(sorted.map(([name, value]) => [name, normaliseField(value)]));
}

function normaliseField(value: Field): Field {
  if (value.type === 'F') return field.table(normaliseTable(value.value));
  if (value.type === 'A') return field.array(value.value.map(normaliseField));
  return value.type === 'T' && isPresent(value.value) ? field.string('<a timestamp of the present>') : value;
}

function normaliseConnectionStart(start: MethodOf<'connection.start'>): MethodOf<'connection.start'> {
  const properties = new Map(normaliseTable(start.serverProperties));
  // Only Leveret has this, for other Leverets.
  properties.delete('federation_name');
  for (const name of SELF_DESCRIPTIONS) {
    if (properties.get(name)?.type === 'S') properties.set(name, field.string('…'));
  }
  // RabbitMQ lists its mechanisms in the order of a hash table, which changes from one start to the next.
  return { ...start, serverProperties: properties, mechanisms: start.mechanisms.split(' ').sort().join(' ') };
}

function mapStrings<Fields extends object>(fields: Fields, change: (text: string) => string): Fields {
  const entries = Object.entries(fields).map(([key, value]) => [
    key,
    typeof value === 'string' ? change(value) : value,
  ]);
  return Object.fromEntries(entries);
}
