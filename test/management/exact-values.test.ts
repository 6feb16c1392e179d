import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { kit } from '../support/kit.ts';
import { scratchFolder } from '../support/stage.ts';
import { apiStage } from './api.ts';

const GET = { count: 1, ackmode: 'ack_requeue_true', encoding: 'auto' };
const typed = (type: string, value: unknown) => ({ '!': type, value });
const BINARY = '"Not UTF-8, base64 is: Af/+"';

async function start() {
  const api = await apiStage();
  const client = await api.client();
  await client.assertQueue('q');
  return {
    api,
    client,
    got: async () => (await api.ask('POST /api/queues/%2F/q/get', { body: GET })).text,
    /** `properties` and `key` are JSON texts. */
    publish: (properties: string, exchange = 'amq.default', key = '"q"') =>
      api.ask(`POST /api/exchanges/%2F/${exchange}/publish`, {
        body: `{"routing_key":${key},"properties":${properties},"payload":"x","payload_encoding":"string"}`,
      }),
  };
}

test.each([
  ['a long', typed('long', 9007199254740993n), '9007199254740993'],
  ['the least long', typed('long', -(2n ** 63n)), '-9223372036854775808'],
  ['the greatest timestamp', typed('timestamp', 2n ** 64n - 1n), '18446744073709551615'],
  ['a decimal', typed('decimal', { places: 23, digits: 1 }), '1e-23'],
  ['a large double', typed('double', 2 ** 62), '4.611686018427388e+18'],
  ['negative zero', typed('double', -0), '-0.0'],
  ['NaN', typed('double', Number.NaN), '"NaN"'],
  ['an infinity', typed('float', -Infinity), '"-Infinity"'],
  ['bytes', Buffer.of(1, 0xff, 0xfe), BINARY],
  ['text that looks like encoded bytes', JSON.parse(BINARY), `"Not UTF-8, base64 is: ${btoa(JSON.parse(BINARY))}"`],
  ['nested values', [{ n: typed('long', 2n ** 60n + 1n) }], '[{"n":1152921504606846977}]'],
])('%s is shown exactly, and is the same when it is published again', async (_, value, json) => {
  const { api, client, got, publish } = await start();
  const headers = `"headers":{"h":${json}}`;
  await client.send('q', 'x', { headers: { h: value } });

  expect(await got()).toContain(headers);
  expect((await api.ask('GET /api/queues/%2F/q/messages')).text).toContain(headers);

  await client.purgeQueue('q');
  await publish(`{${headers}}`);
  expect(await got()).toContain(headers);
});

test('a timestamp, a name like __proto__, and keys and ids that are not UTF-8 pass through unchanged', async () => {
  const { api, client, got, publish } = await start();
  await client.bindQueue('q', 'amq.fanout', '');
  await api.put('/trace/%2F', { enabled: true });
  const properties = `{"message_id":${BINARY},"timestamp":9007199254740993,"headers":{"__proto__":{"a":1},${BINARY}:"12345678901234567890 \\" 9007199254740993"}}`;

  await publish(properties, 'amq.fanout', BINARY);

  expect(await got()).toContain(`"routing_key":${BINARY},"properties":${properties}`);
  expect((await api.ask('GET /api/trace/%2F?limit=1')).text).toContain(
    `"routing_key":${BINARY},"message_id":${BINARY}`,
  );
  // amqplib reads the three bytes as UTF-8.
  expect((await client.take('q')).properties.messageId).toBe('\u0001\ufffd\ufffd');
});

test('a binding, an explanation and a publish tell neighbouring 64-bit integers apart', async () => {
  const { api, publish } = await start();
  await api.must('POST /api/bindings/%2F/e/amq.headers/q/q', '{"arguments":{"id":9007199254740993}}');

  for (const [id, routed] of [
    ['9007199254740993', true],
    ['9007199254740992', false],
  ] as const) {
    const headers = `{"headers":{"id":${id}}}`;
    expect((await publish(headers, 'amq.headers')).json).toEqual({ routed });
    expect((await api.must('POST /api/exchanges/%2F/amq.headers/explain', headers)).queues).toEqual(
      routed ? ['q'] : [],
    );
  }
});

test('a body that is cut within a character is shown in Base64', async () => {
  const { api, client } = await start();
  await client.send('q', 'aéé');

  expect(await api.must('POST /api/queues/%2F/q/get', { ...GET, truncate: 2 })).toMatchObject([
    { payload: 'YcM=', payload_encoding: 'base64' },
  ]);
});

test('in the same process, values come back as they were published', async () => {
  const { broker } = await kit({ definitions: { queues: [{ name: 'q' }] } });
  const headers = {
    id: 2n ** 53n + 1n,
    small: 7,
    nan: Number.NaN,
    zero: -0,
    bytes: Buffer.of(1, 0xff),
    text: '\udcff',
  };
  const properties = { headers, timestamp: 2n ** 64n - 1n, deliveryMode: 2 };

  await broker.publish('', 'q', 'x', properties);

  expect((await broker.peek('q'))[0].properties).toEqual(properties);
  expect((await broker.waitForMessage('q')).properties).toEqual(properties);
  expect((await broker.consume('q').next()).value.properties).toEqual(properties);
  await expect(broker.publish('', 'q', 'x', { headers: { id: 2n ** 64n + 1n } })).rejects.toThrow('64 bits');
});

test('arguments go through an export and an import unchanged', async () => {
  const { api, client } = await start();
  const headers = { tenant: typed('long', 9007199254740993n), token: Buffer.of(1, 0xff, 0xfe) };
  await client.bindQueue('q', 'amq.headers', '', headers);
  const { text } = await api.ask('GET /api/definitions');
  expect(text).toContain(`"arguments":{"tenant":9007199254740993,"token":${BINARY}}`);
  expect((await api.ask('GET /api/bindings')).text).toContain('9007199254740993');
  const file = join(scratchFolder(), 'definitions.json');
  writeFileSync(file, text);
  const [posted, started] = [await apiStage(), await apiStage({ definitions: file })];
  await posted.must('POST /api/definitions', text);

  for (const copy of [posted, started]) {
    const publisher = await copy.client();
    publisher.publish('amq.headers', '', Buffer.from('same'), { headers });
    const rounded = { ...headers, tenant: typed('long', 9007199254740992n) };
    publisher.publish('amq.headers', '', Buffer.from('rounded'), { headers: rounded });
    await publisher.waitForConfirms();
    expect(await publisher.drainTexts('q')).toEqual(['same']);
  }
});
