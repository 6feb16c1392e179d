import fc from 'fast-check';
import { expect, test } from 'vitest';
import { lineOf, parseLine } from '../../../src/core/toolbox/line-format.ts';
import { admit, submissionOf } from '../../../src/message/admission.ts';
import { contentOf } from '../../../src/message/content.ts';
import { headersOf, type Message } from '../../../src/message/message.ts';
import { anyText, bytes, properties, text } from '../../support/arbitraries.ts';
import { PASSWORD, SAVED_FORMS } from '../../support/operated.ts';
import { numbered } from '../../support/stage.ts';
import { toolboxStage } from './stage.ts';

const name = fc.oneof(text, anyText);
const messages = fc
  .tuple(name, name, properties, fc.oneof(bytes(), text.map(Buffer.from)))
  .map(([exchange, key, given, body]) =>
    admit(submissionOf(exchange, key, { ...given, expiration: undefined }, body), 0),
  );

const identityOf = ({ exchange, routingKey, bytes, bodyOffset }: Message) => [
  exchange,
  routingKey,
  bytes.toString('hex'),
  bodyOffset,
];
const lineWith = (fields: object) => JSON.stringify({ queue: 'q', payload: 'x', ...fields });

test('messages with fields of every type are the same bytes after an export and an import', async () => {
  const { broker, exportOf, importText } = await toolboxStage({ from: {}, to: {} });
  const vhost = broker.core.vhost('/');
  const sample = fc.sample(messages, 600);
  for (const message of sample) vhost.dispatcher.enqueue(message, [vhost.anyQueue('from')], 0, undefined);

  const lines = await exportOf('from', { count: 250 });
  // Tools such as jq read every number as a double, and write the text again.
  const rewritten = lines.map((line) => JSON.stringify(JSON.parse(line)));
  expect(await importText(rewritten.join('\n'), '?queue=to')).toEqual({ imported: sample.length });

  const imported = [];
  for await (const { message } of vhost.anyQueue('to').browse(0)) imported.push(message);
  expect(imported.map(identityOf)).toEqual(sample.map(identityOf));
  expect(vhost.anyQueue('from').readyCount).toBe(sample.length);
  const types = new Set(sample.flatMap((message) => [...headersOf(message).values()].map(({ type }) => type)));
  expect(types.size).toBe(17);
  // The readable form is enough for nearly all, so it is what this test has checked.
  expect(lines.filter((line) => line.includes('"raw_properties"')).length).toBeLessThan(sample.length / 20);
});

test('properties that JSON cannot say are kept as bytes, until someone edits the readable ones', () => {
  const twice = Buffer.from('2000 00000008 0161 7401 0161 7402'.replaceAll(' ', ''), 'hex');
  const line = lineOf(
    { exchange: '', routingKey: 'q', ...contentOf(twice, Buffer.alloc(0)) },
    { vhost: '/', queue: 'q' },
  );

  expect(parseLine(line, undefined).submission.bytes).toEqual(twice);
  expect(headersOf(parseLine(line.replace('true', '"edited"'), undefined).submission).get('a')?.value).toBe('edited');
});

test('a line that is typed by hand needs only a queue and a payload', () => {
  const line = '{"queue":"q","payload":"hi","properties":{"headers":{"n":1234567890123456789,"x":1.5}}}';
  const { submission } = parseLine(line, undefined);

  expect([submission.routingKey, ...headersOf(submission).values()]).toEqual([
    'q',
    { type: 'l', value: 1234567890123456789n },
    { type: 'd', value: 1.5 },
  ]);
});

test.each(SAVED_FORMS)('an export that was saved with %s and blank lines still loads', async (_, save) => {
  const { client, exportOf, importText } = await toolboxStage({ q: {} });
  await client.send('q', ['größe\r\n', 'two']);
  const lines = await exportOf('q');

  await importText(save(`\n${lines.join('\n \n')}\n\n`));

  expect(await client.drainTexts('q')).toEqual(['größe\r\n', 'two', 'größe\r\n', 'two']);
});

test.each([
  ['{"queue":"q",', 'not JSON'],
  ['[]', 'must be a JSON object'],
  [lineWith({ payload: undefined }), 'payload is missing'],
  [lineWith({ queue: undefined }), 'names no queue'],
  [lineWith({ queue: 'absent' }), "no queue 'absent'"],
  [lineWith({ routingkey: 'a' }), "Did you mean 'routing_key'?"],
  [lineWith({ payload: 'a b!', payload_encoding: 'base64' }), 'payload must be Base64'],
  [lineWith({ properties: { messageId: 'a' } }), "Did you mean 'message_id'?"],
  [lineWith({ properties: { expiration: 'soon' } }), 'invalid expiration'],
  [lineWith({ properties: { headers: { n: { int8: 128 } } } }), 'headers.n must be a whole number from -128 to 127'],
  [lineWith({ properties: { headers: { n: { a: 1 } } } }), 'headers.n must name one type'],
  [lineWith({ raw_properties: 'gAA=' }), ''],
  [
    `{"queue":"q","payload":"","properties":{"headers":{"a":${'['.repeat(200)}${']'.repeat(200)}}}}`,
    'nested more than',
  ],
])('the faulty line %s is named, and nothing is published', async (line, cause) => {
  const { client, importText } = await toolboxStage({ q: {} });

  const { message } = await importText(`${lineWith({})}\n\n${line}`, '?first_line=11').catch((error) => error);

  expect(message).toMatch(/^40\d line 13: /);
  expect(message).toContain(cause);
  expect(await client.depth('q')).toBe(0);
});

test('an import stops at a full queue and under an alarm, and its dry run changes nothing', async () => {
  const { broker, client, importText } = await toolboxStage({ q: { 'x-max-length': 2 } });
  const text = numbered(4)
    .map((payload) => lineWith({ payload }))
    .join('\n');

  expect(await importText(text, '?dry_run=true')).toEqual({ imported: 4 });
  expect(await importText(text)).toMatchObject({ imported: 2, stopped: { line: 3 } });
  expect(await client.drainTexts('q')).toEqual(['0', '1']);
  await broker.core.alarms.force('low on disk');
  await expect(importText(text)).rejects.toThrow('503 nothing was imported');
});

test("only an administrator may choose a stream's offset in an import", async () => {
  const { broker, importText } = await toolboxStage({ q: { 'x-queue-type': 'stream' } });
  await broker.addUser('ann', { write: '.*' }, ['management', 'policymaker', 'monitoring', 'impersonator']);

  await expect(importText(lineWith({}), '?offset=7', `ann:${PASSWORD}`)).rejects.toThrow('the tag administrator');
  expect(await importText(lineWith({}), '?offset=5')).toEqual({ imported: 1, offset: 5 });
});

test("an import lets no message pose as another user's, or as one from an exchange that is closed", async () => {
  const { broker, importText } = await toolboxStage({ q: {} });
  await broker.addUser('ann', { write: '^(amq.default|q)$' }, ['management']);
  const asAnn = (fields: object) => importText(lineWith(fields), '', `ann:${PASSWORD}`);

  await expect(asAnn({ exchange: 'amq.topic' })).rejects.toThrow("write access to exchange 'amq.topic'");
  await expect(asAnn({ properties: { user_id: 'guest' } })).rejects.toThrow('needs the tag impersonator');
  await asAnn({ dead_letter: true });

  const { value } = await broker.core.vhost('/').anyQueue('q').browse(0).next();
  expect(value.message.hasDied).toBe(false);
});
