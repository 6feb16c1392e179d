import { gzipSync } from 'node:zlib';
import { expect } from 'vitest';
import { colleague, confirm } from './support/admin.ts';
import { deskAt, test } from './support/desk.ts';
import { downloaded } from './support/files.ts';
import { PEOPLE } from './support/people.ts';

const MESSAGE = '[aria-label="Selected message"]';

test('a header is text unless another type is chosen, and a property is never parsed', async ({ desk }) => {
  const texts = { id: '1234567890123456789', sha: '550e8400', version: '1.10', list: '[1,2]', padded: ' a\nb ' };
  await desk.channel.assertQueue('jobs');
  await desk.logIn('publish?key=jobs');
  for (const [index, [name, text]] of Object.entries(texts).entries()) {
    await desk.press('Add to Headers');
    await desk.fill({ [`Name ${index + 1}`]: name, [`Value ${index + 1}`]: text });
  }
  await desk.fill({ Properties: { correlation_id: '550e8400', message_id: '1.10', type: '[1,2]', priority: '3' } });
  await desk.press('Publish');
  await desk.lists('[role=status]', ['Published.']);

  const { properties } = await desk.take('jobs');
  expect(properties.headers).toEqual(texts);
  expect(properties).toMatchObject({ correlationId: '550e8400', messageId: '1.10', type: '[1,2]', priority: 3 });
});

test('a value of each type is published and shown exactly, and a number that would be rounded is refused', async ({
  desk,
}) => {
  await desk.channel.assertQueue('jobs');
  await desk.logIn('publish?key=jobs');
  for (const digits of ['550e8400', '1e-999', '123456789012345678901234', '0.1234567890123456789']) {
    await desk.fill({ Headers: { n: ['number', digits] } });
    await desk.sees(`No AMQP number holds ${digits} exactly. Send it as text.`, '[aria-label=Route]');
  }
  await desk.fill({
    Headers: {
      id: 1234567890123456789n,
      ok: false,
      raw: ['bytes', '00ff41'],
      list: ['JSON', '[9007199254740993, "2"]'],
    },
  });
  await desk.press('Publish');
  await desk.lists('[role=status]', ['Published.']);

  await desk.open('queues/jobs');
  await desk.lists(`${MESSAGE} dl:last-of-type dd`, [
    '1234567890123456789 int64',
    'false boolean',
    '00 ff 41 bytes',
    '[9007199254740993, "2"] list',
  ]);
});

test('a byte array and a stack trace in a header are readable', async ({ desk }) => {
  const trace = 'Error: boom\n    at resize (jobs.js:7)';
  await desk.channel.assertQueue('jobs');
  await desk.send('', 'jobs', '', {
    headers: { uuid: Buffer.from([0xde, 0xad, 0xff]), low: Buffer.from([1, 2]), trace },
  });
  await desk.logIn('queues/jobs');
  await desk.sees(/uuid\s+de ad ff bytes\s+low\s+01 02 bytes/, MESSAGE);
  await desk.sees(trace, MESSAGE);
});

test('bindings that differ only in a value’s type are told apart, and the chosen one is unbound', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  for (const v of [2, '2']) await desk.channel.bindQueue('jobs', 'amq.headers', '', { v });
  await desk.logIn('exchanges/amq.headers');
  await desk.page.getByRole('row', { name: 'v = "2"' }).getByRole('button').click();
  await desk.sees(/v\s+2 text/, 'dialog');
  await desk.page.locator('dialog [type=submit]').click();
  await desk.lists('tbody .badge', ['v = 2']);

  for (const v of [2, '2']) await desk.send('amq.headers', '', typeof v, { headers: { v } });
  expect([(await desk.take('jobs')).content.toString(), await desk.depthOf('jobs')]).toEqual(['number', 0]);
});

test('odd names are distinct, and a queue whose name is not UTF-8 can be used', async ({ browser }) => {
  const names = ['a  b', 'a b', 'caf\udce8', 'caf\udce9', 'jobs', 'jobs ', 'jobs\u200b'];
  const queues = names.map((name) => ({ name, vhost: '/', durable: true }));
  const desk = await deskAt(browser, { definitions: { ...PEOPLE, queues } });
  await desk.logIn('queues');
  await desk.lists('tbody a', ['"a␣␣b"', 'a b', '"caf\\xE8"', '"caf\\xE9"', 'jobs', '"jobs␣"', '"jobs\\u{200B}"']);

  await desk.follow('"caf\\xE9"');
  await desk.follow('Publish here');
  await desk.page.reload();
  await desk.fill({ Body: 'espresso' });
  await desk.press('Publish');
  await desk.lists('[role=status]', ['Published.']);
  await desk.page.goBack();
  await desk.lists('pre', ['espresso']);
  await desk.act('Delete');
  await desk.lists('tbody a:has-text("caf")', ['"caf\\xE8"']);
});

test('a long JSON body is shown whole, a gzip body unpacked, and both can be downloaded', async ({ desk }) => {
  const json = JSON.stringify({ filler: 'x'.repeat(98_000), last: 'the end' });
  const packed = gzipSync('{"packed":true}');
  await desk.channel.assertQueue('jobs');
  for (const body of [json, packed, packed.subarray(0, 20), 'y'.repeat(2_500_000)]) await desk.send('', 'jobs', body);
  const choose = (index: number) => desk.page.getByRole('listbox').getByRole('option').nth(index).click();
  await desk.logIn('queues/jobs');
  await desk.sees('"last": "the end"', 'pre');
  expect(String(await downloaded(desk, 'Download'))).toBe(json);

  await choose(1);
  await desk.lists('pre', ['{\n  "packed": true\n}']);
  expect(await downloaded(desk, 'Download')).toEqual(packed);
  expect(String(await downloaded(desk, 'Download unpacked'))).toBe('{"packed":true}');
  await choose(2);
  await desk.sees('not valid gzip', MESSAGE);
  await choose(3);
  await desk.sees('The first 65.5 kB of 2.5 MB', MESSAGE);
  expect((await downloaded(desk, 'Download')).length).toBe(2_500_000);
});

test('a stream’s unacked messages are counted once', async ({ desk }) => {
  await desk.channel.assertQueue('log', { arguments: { 'x-queue-type': 'stream' } });
  for (let count = 0; count < 90; count++) desk.channel.sendToQueue('log', Buffer.from('x'));
  await desk.channel.waitForConfirms();
  await desk.channel.prefetch(54);
  await desk.channel.consume('log', () => {}, { arguments: { 'x-stream-offset': 'first' } });
  await desk.logIn('queues/log');
  await desk.sees(/Stored\s+90\s+Unacked\s+54\s+Size\s+630 B/, '.figures');
  await desk.sees('1–25 of 90', '.pager');
  await desk.follow('Overview');
  await desk.sees(/Messages\s+90/, '.figures');
});

test('a key or a pattern that ends in a line break is not mistaken for the one without', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  await desk.logIn('publish?key=jobs%0A');
  await desk.press('Publish');
  await desk.sees('Published, but no queue took it.', '[role=status]');

  await desk.api('PUT', 'policies/%2F/cap', { pattern: '^jobs\n', definition: { 'max-length': 1 } });
  await desk.open('policies/cap');
  await desk.press('Edit');
  await desk.fill({ Priority: '2' });
  await confirm(desk);
  expect(await colleague(desk, 'GET', 'policies/%2F/cap')).toMatchObject({ pattern: '^jobs\n', priority: 2 });
});
