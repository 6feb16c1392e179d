// Few names, so that sessions meet each other; values that are mostly sensible, and sometimes extreme or wrong.
import type { Random } from '../../compat/differential/generator/random.ts';
import { EMPTY_TABLE, type Field, type FieldTable, field } from '../../src/message/field.ts';
import type { Properties } from '../../src/message/generated/properties.ts';
import { DIRECT_REPLY_TO } from '../../src/message/properties.ts';

export const QUEUES = ['q1', 'q2', 'q3', '__proto__'] as const;
export const EXCHANGES = ['e1', 'e2', 'e3', 'constructor'] as const;
const KEYS = [...QUEUES, '', '1', '7', 'a.b', '#', '*.b', '#.#.#.a'] as const;
const ODD_TEXTS = [
  ...['', '\0', 'a\nb', '..', '-1', 'é☃', 'toString', 'x'.repeat(255), '9'.repeat(255)],
  ...['amq.direct', 'amq.topic', 'amq.headers', 'amq.rabbitmq.log', 'amq.new', DIRECT_REPLY_TO, `${DIRECT_REPLY_TO}.x`],
];

const EXTREMES: Field[] = [
  { type: 't', value: true },
  { type: 'b', value: -128 },
  { type: 'B', value: 255 },
  { type: 's', value: -1 },
  { type: 'u', value: 65_535 },
  { type: 'I', value: -(2 ** 31) },
  { type: 'i', value: 2 ** 32 - 1 },
  ...[0n, 2n ** 53n + 1n, 2n ** 63n - 1n, -(2n ** 63n)].map((value): Field => ({ type: 'l', value })),
  { type: 'f', value: Number.NaN },
  ...[0.5, -0, Infinity, 1e308].map((value): Field => ({ type: 'd', value })),
  { type: 'D', value: { scale: 255, digits: 2 ** 32 - 1 } },
  { type: 'T', value: 2n ** 64n - 1n },
  { type: 'x', value: Buffer.from([0xff, 0, 0xce]) },
  { type: 'V', value: null },
  ...[...ODD_TEXTS, '\udcff\udc80', 'k'.repeat(300)].map(field.string),
];

type Maker = (random: Random) => Field;
export type Menu = readonly (readonly [percent: number, name: string, make: Maker])[];

const number =
  (...choices: [number, ...number[]]): Maker =>
  (random) =>
    field.long(random.pick(choices));
const text =
  (...choices: [string, ...string[]]): Maker =>
  (random) =>
    field.string(random.pick(choices));
const copyKeys: Maker = (random) => field.array([text(...KEYS)(random), text(...QUEUES)(random), anyField(random)]);

function anyField(random: Random, depth = 0): Field {
  if (depth > 2 || random.percent(80)) return random.pick(EXTREMES) as Field;
  const elements = Array.from({ length: random.below(3) }, () => anyField(random, depth + 1));
  if (random.percent(50)) return field.array(elements);
  return field.table(new Map(elements.map((element) => [random.pick(KEYS), element])));
}

const EVERY_QUEUE: Menu = [
  [30, 'x-message-ttl', number(0, 1, 500, 60_000)],
  [10, 'x-expires', number(1, 5000)],
  [60, 'x-dead-letter-exchange', text('', ...EXCHANGES)],
  [30, 'x-max-length', number(0, 1, 5)],
  [10, 'x-max-length-bytes', number(0, 100, 10_000)],
  [20, 'x-overflow', text('drop-head', 'reject-publish', 'reject-publish-dlx')],
  [10, 'x-single-active-consumer', () => field.boolean(true)],
  [10, 'x-consumer-timeout', number(0, 1000)],
  [10, 'x-dead-letter-routing-key', text(...KEYS)],
];

export const MENUS = {
  classic: [...EVERY_QUEUE, [35, 'x-max-priority', number(0, 2, 255)]],
  quorum: [...EVERY_QUEUE, [100, 'x-queue-type', text('quorum')], [60, 'x-delivery-limit', number(-1, 0, 2)]],
  exchange: [
    [30, 'alternate-exchange', text('', ...EXCHANGES)],
    [100, 'x-delayed-type', text('direct', 'fanout', 'topic', 'headers', 'x-consistent-hash')],
    [20, 'hash-header', text('h', 'CC')],
    [15, 'hash-property', text('message_id', 'timestamp')],
  ],
  binding: [
    [15, 'x-match', text('all', 'any', 'all-with-x', 'any-with-x')],
    [15, 'h', number(1, 2)],
  ],
  consumer: [[20, 'x-priority', number(-1, 0, 5)]],
  headers: [
    [40, 'h', number(1, 2)],
    [15, 'CC', copyKeys],
    [15, 'BCC', copyKeys],
    [40, 'x-delay', number(1, 1000)],
    [10, 'x-death', anyField],
    [5, 'x-delivery-count', anyField],
    [20, '__proto__', anyField],
  ],
} satisfies Record<string, Menu>;

export function tableFrom(random: Random, menu: Menu): FieldTable {
  let table: Map<string, Field> | undefined;
  for (const [percent, name, make] of menu) {
    if (!random.percent(percent)) continue;
    table ??= new Map();
    table.set(name, random.percent(4) ? anyField(random) : make(random));
  }
  return table ?? EMPTY_TABLE;
}

export const oneOf = (random: Random, usual: readonly string[]) =>
  random.pick(random.percent(3) ? ODD_TEXTS : usual) as string;
export const keyFrom = (random: Random) => oneOf(random, KEYS);

export function propertiesFrom(random: Random): Properties {
  return {
    deliveryMode: random.pick([undefined, 1, 2, 2, 255]),
    headers: random.percent(40) ? tableFrom(random, MENUS.headers) : undefined,
    priority: random.pick([undefined, undefined, 0, 1, 9, 255]),
    expiration: random.percent(15) ? oneOf(random, ['0', '1', '2000', '315360000000']) : undefined,
    messageId: random.percent(10) ? keyFrom(random) : undefined,
    timestamp: random.percent(5) ? 2n ** 64n - 1n : undefined,
    userId: random.percent(5) ? oneOf(random, ['guest']) : undefined,
    replyTo: random.percent(3) ? random.pick([DIRECT_REPLY_TO, 'q1', 'q2']) : undefined,
  };
}
