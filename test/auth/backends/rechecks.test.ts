// The HTTP back end's service is asked again and again about consumers.
import { expect, test } from 'vitest';
import { numbered, textOf } from '../../support/stage.ts';
import { errorOn, httpStage } from './support.ts';

const soon = (look: () => unknown) => expect.poll(look, { interval: 2 });
const failing = (_, response) => void response.writeHead(500).end();

async function consumingStage() {
  const { broker, service } = await httpStage('auth_http.request_timeout = 600000');
  const admin = await broker.client();
  service.answer = () => 'allow';
  return {
    broker,
    service,
    admin,
    async consumer(user: string, ...queues: string[]) {
      const client = await broker.known(user);
      const texts: string[] = [];
      for (const queue of queues) {
        await admin.assertQueue(queue);
        await client.consume(queue, (message) => texts.push(textOf(message)), { noAck: true });
      }
      service.questions.length = 0;
      return { client, texts };
    },
    /** Moves the clock on, and waits until the broker has its answers. */
    async pass(ms: number, times = 1) {
      for (let left = times; left > 0; left--) {
        await broker.advance(ms);
        await soon(() => broker.core.rechecks.askingCount).toBe(0);
      }
    },
    consumersOf: (queue: string) => broker.core.vhost('/').anyQueue(queue).consumerCount,
  };
}

test('consumers of one user and queue share a request, and the requests are spread over a round', async () => {
  const { service, consumer, pass, consumersOf } = await consumingStage();
  await consumer('ann', 'a', 'a', 'b');
  await consumer('ann', 'a');
  await consumer('bob', 'a');
  const asked = () => service.questions.map(({ fields }) => `${fields.username} ${fields.permission} ${fields.name}`);

  await pass(30_000);
  expect(asked()).toEqual(['ann read a']);
  await pass(10_000, 3);

  expect(asked()).toEqual(['ann read a', 'ann read b', 'bob read a', 'ann read a']);
  expect([consumersOf('a'), consumersOf('b')]).toEqual([4, 1]);
});

test('a refusal stops only the consumers that it is about, and no remembered answer lets them back', async () => {
  const { service, consumer, pass, consumersOf } = await consumingStage();
  const anns = [await consumer('ann', 'a'), await consumer('ann', 'a')];
  await consumer('bob', 'a');
  const errors = Promise.all(anns.map(({ client }) => errorOn(client)));
  await pass(29_000);
  await anns[0].client.get('a');
  service.answer = ({ fields }) => (fields.username === 'ann' ? 'deny' : 'allow');

  await pass(1000);

  expect(await errors).toEqual(anns.map(() => expect.stringContaining("read access to queue 'a'")));
  const again = (await anns[0].client.model.createChannel()).on('error', () => {});
  await expect(again.consume('a', () => {})).rejects.toThrow('403');
  await pass(15_000);
  expect(consumersOf('a')).toBe(1);
});

test('a consumer outlasts failures of the service, until they have gone on for five minutes', async () => {
  const { broker, service, admin, consumer, pass, consumersOf } = await consumingStage();
  const { client, texts } = await consumer('ann', 'a');
  const stopped = errorOn(client);
  for (const answer of [failing, () => 'allow', failing]) {
    service.answer = answer;
    await pass(30_000, answer === failing ? 10 : 1);
  }
  await admin.send('a', 'still read');
  await soon(() => texts).toEqual(['still read']);

  await pass(30_000);

  expect([await stopped, consumersOf('a')]).toEqual([expect.stringContaining('read access'), 0]);
  expect(broker.logs.findLast(({ msg }) => msg.includes('checked again')).cause).toContain('status 500');
});

test('a service that hangs has at most eight of these requests', async () => {
  const { broker, service, consumer } = await consumingStage();
  await consumer('ann', ...numbered(20));
  service.answer = () => undefined;

  await broker.advance(60_000);

  await soon(() => service.questions).toHaveLength(8);
  expect(broker.core.rechecks.askingCount).toBe(8);
});

test('a cancelled consumer is not asked about, and an answer that comes after the cancel closes nothing', async () => {
  const { broker, service, admin, pass } = await consumingStage();
  const client = await broker.known('ann');
  for (const queue of ['a', 'b']) {
    await admin.assertQueue(queue);
    await client.consume(queue, () => {}, { consumerTag: queue });
  }
  service.questions.length = 0;
  service.answer = async () => {
    for (const tag of ['a', 'b']) await client.cancel(tag);
    return 'deny';
  };

  await pass(30_000, 2);

  expect(service.questions).toHaveLength(1);
  service.answer = () => 'allow';
  expect(await client.get('a')).toBe(false);
});
