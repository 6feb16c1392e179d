// Definitions as RabbitMQ's tools write them, and as its users do.
import { expect, test } from 'vitest';
import { hashPassword } from '../../../src/auth/passwords.ts';
import { apiStage } from '../../management/api.ts';
import { operatedStage, PASSWORD, userWith } from '../../support/operated.ts';

const vhost = '/';
const queues = [{ vhost, name: 'threads' }];
const bindingOf = (source: string, more = {}) => ({
  vhost,
  source,
  destination: 'threads',
  destination_type: 'queue',
  ...more,
});

test('limits and policies that are written as lists of pairs take effect', async () => {
  const cap = [
    ['pattern', ''],
    ['definition', [['max-length', 1]]],
  ];
  const definitions = {
    vhosts: [{ name: vhost, limits: [['max-queues', 1]] }],
    parameters: [{ vhost, component: 'operator_policy', name: 'cap', value: cap }],
    queues,
  };
  const client = await (await apiStage({ definitions })).client();

  await client.send('threads', ['old', 'new']);

  expect(await client.drainTexts('threads')).toEqual(['new']);
  await expect(client.assertQueue('another')).rejects.toThrow('limit');
});

test.each([
  [{ vhosts: [{ name: vhost, limits: [['max-queues']] }] }, 'vhosts[0].limits must be an object'],
  [{ vhosts: [{ name: vhost, limits: [['max-cues', 1]] }] }, 'is not a limit'],
  [{ queues: [{ vhost, name: 'q', durable: 'yes' }] }, 'queues[0].durable must be boolean'],
  [{ rabbit_version: '4.2.5', queues, bindings: [bindingOf('inner')] }, 'rabbitmqctl leaves internal exchanges out'],
])('%j is refused', async (definitions, cause) => {
  await expect(apiStage({ definitions })).rejects.toThrow(cause);
});

test('flags may be text', async () => {
  const exchanges = [
    { vhost, name: 'loom', type: 'fanout', durable: 'true', auto_delete: 'false', internal: 'false' },
    { vhost, name: 'spool', type: 'fanout', durable: 'false', auto_delete: 'true', internal: 'true' },
  ];
  const api = await apiStage({ definitions: { exchanges } });

  expect((await api.get('/definitions')).exchanges).toMatchObject([
    { durable: true, auto_delete: false, internal: false },
    { durable: false, auto_delete: true, internal: true },
  ]);
});

test('a binding needs no routing key, and may be from the default exchange', async () => {
  const bindings = [
    bindingOf('amq.fanout'),
    bindingOf('', { routing_key: 'threads' }),
    bindingOf('', { routing_key: 'yarn' }),
  ];
  const api = await apiStage({ definitions: { queues, bindings } });
  const client = await api.client();

  client.publish('amq.fanout', 'any', Buffer.from('fanned'));
  for (const key of ['threads', 'yarn']) client.publish('', key, Buffer.from(key));
  await client.waitForConfirms();

  expect(await client.drainTexts('threads')).toEqual(['fanned', 'threads']);
  expect(api.logs.flatMap(({ note }) => note ?? [])).toEqual([expect.stringContaining('routes by queue name only')]);
});

test.each([
  [undefined, 'sha512'],
  ['4.2.5', 'sha512'],
  ['3.6.0', 'sha256'],
  ['3.5.5', 'md5'],
] as const)('with SHA-512 configured, a bare hash from release %s is %s', async (rabbit_version, algorithm) => {
  const users = [{ name: 'ada', password_hash: hashPassword(PASSWORD, algorithm).hash, tags: [] }];
  const definitions = { ...userWith('ada'), rabbit_version, users };
  const broker = await operatedStage({ definitions, settings: { passwordHashing: 'sha512' } });

  await expect(broker.logIn('ada')).resolves.toBeDefined();
});

const JSON_TEXT = JSON.stringify({ queues: [{ vhost, name: 'sûr' }] });
const FORM = 'multipart/form-data; boundary=B';
const part = (headers: string, content = JSON_TEXT) => `--B\r\n${headers}\r\n\r\n${content}\r\n`;
const FILE = 'Content-Disposition: form-data; name="file"; filename="d.json"';

test.each([
  ["a browser's spelling", FORM, `${part(FILE)}--B--\r\n`],
  [
    ".NET's spelling",
    'multipart/form-data; boundary="B"',
    `${part("Content-Type: application/json\r\nContent-Disposition: form-data; name=file; filename=d.json; filename*=utf-8''d.json")}--B--\r\n`,
  ],
  [
    'capitals',
    'Multipart/Form-Data;charset=UTF-8;Boundary=B',
    `${part('CONTENT-DISPOSITION:Form-Data;Name="file"')}--B--`,
  ],
  ['a preamble, padding and an epilogue', FORM, `Hello\r\n${part(FILE).replace('--B', '--B \t')}--B--\r\nBye`],
  ['a folded header', FORM, `${part('Content-Disposition: form-data;\r\n name="file"')}--B--`],
  [
    'the file name first, and another part before it',
    FORM,
    `${part('Content-Disposition: form-data; filename="a; name=file"; name=note', 'x')}${part('Content-Disposition: form-data; filename="d"; name="file"')}--B--`,
  ],
])('a form with %s is imported', async (_, type, body) => {
  const api = await apiStage();

  expect(await api.statusOf('POST /api/definitions', { body, headers: { 'content-type': type } })).toBe(204);
  expect(await api.get('/queues')).toMatchObject([{ name: 'sûr' }]);
});

test.each([
  ['is cut short', FORM, part(FILE)],
  ['has no boundary', 'multipart/form-data', `${part(FILE)}--B--`],
  ['has only another part', FORM, `${part('Content-Disposition: form-data; name="other"')}--B--`],
])('a form that %s is refused', async (_, type, body) => {
  const answer = await (await apiStage()).ask('POST /api/definitions', { body, headers: { 'content-type': type } });

  expect(answer).toMatchObject({ status: 400, json: { reason: "the form has no whole part named 'file'" } });
});
