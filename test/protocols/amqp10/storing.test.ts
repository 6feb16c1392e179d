import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { textOf } from '../../../compat/protocols/amqp10/client.ts';
import { FULL_MESSAGE } from '../../../compat/protocols/amqp10/conversion-scenarios.ts';
import { BEGIN, frame, message, receiverFrame, symbolMap } from '../../../compat/protocols/amqp10/wire.ts';
import { arrayOf } from '../../../src/message/amqp10/encoder.ts';
import { parseMessage } from '../../../src/message/amqp10/incoming.ts';
import { amqp, lookUp } from '../../../src/message/amqp10/value.ts';
import { toolboxStage } from '../../core/toolbox/stage.ts';
import { linkStage } from '../../links/support.ts';
import { backupOf, restored } from '../../storage/backup/backing-up.ts';
import { durableStage, MEMORY_SETTINGS, numbered, stage } from '../../support/stage.ts';
import { QUORUM, rheaFor, wireFor } from './support.ts';

const bareWith = (body: object) =>
  message({ ...FULL_MESSAGE, header: undefined, deliveryAnnotations: undefined, annotations: undefined, ...body });
const BARE = [
  bareWith({}),
  bareWith({ data: [randomBytes(700_000), 'end'] }),
  bareWith({ data: undefined, value: [1, 'a'] }),
];

async function sendAll(broker, address: string, annotations = {}) {
  const { send } = await (await rheaFor(broker)).sender(address);
  for (const bare of BARE)
    expect(await send(Buffer.concat([message({ header: { durable: true }, annotations }), bare]))).toBe('accepted');
}

async function expectUnchanged(broker, source: string | object) {
  const wire = wireFor(broker);
  wire.write(
    receiverFrame(0, source, { 'snd-settle-mode': amqp.ubyte(1) }),
    frame('flow', { ...BEGIN, handle: 0, 'link-credit': 3 }),
  );
  for (const bare of BARE) expect((await wire.next('transfer')).payload.subarray(-bare.length).equals(bare)).toBe(true);
}

describe.each(MEMORY_SETTINGS)('with $memory', ({ options }) => {
  test('the bare message outlasts a crash, a delay, a dead-lettering, and a stream', async () => {
    const broker = await durableStage(options);
    const client = await broker.client();
    await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    await client.assertQueue('dying', { messageTtl: 1000, deadLetterExchange: 'amq.fanout' });
    await client.bindQueue('dying', 'later', '');
    for (const type of ['classic', 'quorum', 'stream']) {
      await client.assertQueue(type, { arguments: { 'x-queue-type': type } });
      await client.bindQueue(type, 'amq.fanout', '');
    }
    await sendAll(broker, '/exchanges/later', { 'x-delay': 1000 });

    await broker.crash();
    await broker.advance(1000);
    await broker.advance(1000);
    await broker.restart();

    await expectUnchanged(broker, '/queues/classic');
    await expectUnchanged(broker, '/queues/quorum');
    const first = {
      type: 'described',
      descriptor: amqp.symbol('rabbitmq:stream-offset-spec'),
      value: amqp.string('first'),
    };
    await expectUnchanged(broker, { address: '/queues/stream', filter: amqp.map([[amqp.symbol('offset'), first]]) });
  });

  test('a drain waits for the messages that are on disk', async () => {
    const broker = await durableStage(options);
    const client = await broker.client();
    await client.assertQueue('q');
    await client.send('q', numbered(30));
    await broker.restart();
    const wire = wireFor(broker);

    wire.write(
      receiverFrame(0, '/queues/q', { 'snd-settle-mode': amqp.ubyte(1) }),
      frame('flow', { ...BEGIN, handle: 0, 'link-credit': 50, drain: true }),
    );

    await expect.poll(() => wire.all('flow').length).toBe(1);
    expect(wire.all('transfer')).toHaveLength(30);
    expect([5, 6, 7].map((index) => wire.all('flow')[0].performative.number(index))).toEqual([50, 0, 0]);
  });

  test("a quorum queue keeps a returned message's annotations, count and place over a restart", async () => {
    const broker = await durableStage(options);
    const client = await rheaFor(broker);
    await client.request('PUT', '/queues/q', QUORUM);
    const { send } = await client.sender('/queues/q');
    await Promise.all([send('first'), send('second')]);
    const worker = await client.receiver('/queues/q', { credit_window: 0 });
    for (const [name, hasFailed] of [
      ['x-a', true],
      ['x-b', false],
    ] as const) {
      worker.link.add_credit(1);
      (await worker.next()).delivery.modified({ delivery_failed: hasFailed, message_annotations: { [name]: 'set' } });
      await client.request('GET', '/queues/q');
    }
    await client.close();

    await broker.restart();

    const { message: again } = await (await (await rheaFor(broker)).receiver('/queues/q')).next();
    expect([textOf(again), again.delivery_count]).toEqual(['first', 1]);
    expect(again.message_annotations).toMatchObject({ 'x-a': 'set', 'x-b': 'set', 'x-delivery-count': 2 });
  });
});

test('accepted, and the answer to a declaration, wait for the sync', async () => {
  const broker = await durableStage();
  const [client, other] = [await rheaFor(broker), await rheaFor(broker)];
  await client.request('PUT', '/queues/q', {});
  const { send } = await client.sender('/queues/q');
  const answers: unknown[] = [];
  broker.engine.writes.shut();

  const answered = [send('stored'), client.request('PUT', '/queues/r', {})].map(async (asked) =>
    answers.push(await asked),
  );

  await expect.poll(async () => (await other.request('GET', '/queues/r')).status).toBe(200);
  expect(answers).toEqual([]);
  broker.engine.writes.open();
  await Promise.all(answered);
  expect(answers).toMatchObject(['accepted', { status: 201 }]);
});

test('while writes fail, a declaration holds up no receiver, and nothing is answered until they work', async () => {
  const broker = await stage();
  const [client, leaver, closer] = [await rheaFor(broker), await rheaFor(broker), await rheaFor(broker)];
  await client.request('PUT', '/queues/q', {});
  const { send } = await client.sender('/queues/q');
  await send('old');
  const worker = await client.receiver('/queues/q', { credit_window: 0 });
  const { queues } = broker.core.vhost('/');
  const answers: unknown[] = [];
  broker.engine.writeError = new Error('no space left');

  const declared = client.request('PUT', '/queues/r', {}).then(({ status }) => answers.push(status));
  leaver.request('PUT', '/queues/s', {}).catch(() => {});
  closer.request('PUT', '/queues/t', {}).catch(() => {});
  await expect.poll(() => queues.size, { interval: 2 }).toBe(4);
  worker.link.add_credit(1);
  expect(textOf((await worker.next()).message)).toBe('old');
  const sent = send('new').then((outcome) => answers.push(outcome));
  leaver.connection.socket.destroy();
  await expect(closer.close()).rejects.toThrow('the store cannot be written');
  await expect.poll(() => broker.core.clients.sessions.size, { interval: 2 }).toBe(1);
  expect(answers).toEqual([]);

  broker.engine.writeError = undefined;
  await broker.advance(1000);
  await Promise.all([declared, sent]);
  expect(answers).toEqual([201, 'accepted']);
});

test("the toolbox's move, copy, export and import keep the bare message, unless a line is edited", async () => {
  const { broker, run, exportOf, importText } = await toolboxStage({
    from: {},
    copied: {},
    moved: {},
    imported: {},
    edited: {},
  });
  await sendAll(broker, '/queues/from', { 'x-note': 1 });
  const lines = await exportOf('from');

  await importText(lines.join('\n'), '?queue=imported');
  await importText(lines[0].replace('first second', 'edited'), '?queue=edited');
  await run({ action: 'copy', queue: 'from', to: 'copied' });
  await run({ action: 'move', queue: 'from', to: 'moved' });

  for (const queue of ['imported', 'copied', 'moved']) await expectUnchanged(broker, `/queues/${queue}`);
  expect(textOf((await (await (await rheaFor(broker)).receiver('/queues/edited')).next()).message)).toBe('edited');
});

test('an application property that is edited in an export reaches no receiver, whatever its name', async () => {
  const { broker, exportOf, importText } = await toolboxStage({ from: {}, edited: {} });
  const client = await rheaFor(broker);
  await (await client.sender('/queues/from')).send({ application_properties: { 'x-token': 'secret' }, body: 'x' });

  await importText((await exportOf('from'))[0].replace('secret', 'hidden'), '?queue=edited');

  const { message } = await (await client.receiver('/queues/edited')).next();
  expect(JSON.stringify(message)).toContain('hidden');
  expect(JSON.stringify(message)).not.toContain('secret');
});

test('a backup keeps the bare message', async () => {
  const broker = await durableStage({ httpPort: 0 });
  await (await broker.client()).assertQueue('q');
  await sendAll(broker, '/queues/q');

  await expectUnchanged(await stage({ dataDir: await restored(await backupOf(broker)) }), '/queues/q');
});

test('a local shovel keeps the bare message', async () => {
  const broker = await linkStage();
  const client = await broker.client();
  await Promise.all([client.assertQueue('in'), client.assertQueue('out')]);
  await sendAll(broker, '/queues/in');

  await broker.putShovel({});

  await expectUnchanged(broker, '/queues/out');
});

test.each([
  ['an array', arrayOf('map', [symbolMap({ queue: 'in', reason: 'expired', count: 99 })])],
  ['text', 'forged'],
])('x-opt-deaths that a sender gives as %s makes way for the real deaths', async (_, forged) => {
  const broker = await durableStage();
  const client = await broker.client();
  await client.assertQueue('out');
  await client.assertQueue('in', { messageTtl: 0, deadLetterExchange: '', deadLetterRoutingKey: 'out' });
  const { send } = await (await rheaFor(broker)).sender('/queues/in');
  await send(message({ annotations: { 'x-opt-deaths': forged }, data: ['x'] }));
  const wire = wireFor(broker);

  wire.write(receiverFrame(0, '/queues/out'), frame('flow', { ...BEGIN, handle: 0, 'link-credit': 1 }));

  const { annotations } = parseMessage((await wire.next('transfer')).payload);
  const deaths = annotations.filter(([key]) => key.value === 'x-opt-deaths');
  expect(deaths.map(([, { value }]) => lookUp(value[0].value ?? [], 'count')?.value)).toEqual([1n]);
});
