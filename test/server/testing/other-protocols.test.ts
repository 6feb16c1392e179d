// What a reset and a clearing do to the state of MQTT, STOMP, links and jobs.
import { expect, test } from 'vitest';
import { dial as dialMqtt, LASTING, retainedAt } from '../../protocols/mqtt/support.ts';
import { dial as dialStomp } from '../../protocols/stomp/support.ts';
import { apiOf, kit } from '../../support/kit.ts';

const queues = ['from', 'to'].map((name) => ({ name, vhost: '/', durable: true }));
const WILL = { topic: 'will', payload: 'gone', qos: 1, retain: true };

async function stage() {
  const { broker, texts } = await kit({ httpPort: 0, mqttPort: 0, stompPort: 0, definitions: { queues } });
  const api = apiOf(broker);
  for (const text of ['a', 'b']) await broker.publish('', 'from', text);
  const job = await api('POST', '/jobs/%2F', { action: 'copy', queue: 'from', to: 'to', rate: 0.001 });
  expect(job.json.state).toBe('running');
  await (await dialMqtt(broker.mqttPort, { ...LASTING, will: WILL })).retain('kept', 'x');
  return { broker, texts, api, list: async (path: string) => (await api('GET', path)).json };
}

test.each([{}, { vhost: '/' }])('reset(%j) leaves no session, will, retained message, link or job', async (scope) => {
  const { broker, api, list } = await stage();
  await (await dialMqtt(broker.mqttPort, LASTING)).subscribe('topic');
  const value = { 'src-uri': 'amqp://', 'src-queue': 'in', 'dest-uri': 'amqp://', 'dest-queue': 'out' };
  expect((await api('PUT', '/parameters/shovel/%2F/s', { value })).status).toBe(201);

  await broker.reset(scope);

  expect(await list('/queues')).toMatchObject(queues.map(({ name }) => ({ name, messages: 0 })));
  expect([await list('/links'), await list('/jobs/%2F'), await retainedAt(broker.mqttPort, '#')]).toEqual([[], [], []]);
});

test('a restart keeps the list of jobs', async () => {
  const { broker, list } = await stage();
  await broker.restart();
  expect(await list('/jobs/%2F')).toMatchObject([{ state: 'stopped' }]);
});

test("a clearing cancels jobs, and removes retained messages and those in STOMP's transactions", async () => {
  const { broker, texts, list } = await stage();
  const stomp = await dialStomp(broker.stompPort).connect();
  await stomp.call('BEGIN', { transaction: 't' });
  stomp.write('SEND', { destination: '/amq/queue/to', transaction: 't' }, 'uncommitted');
  await stomp.call('BEGIN', { transaction: 'other' });
  expect(await list('/channels')).toContainEqual(expect.objectContaining({ messages_uncommitted: 1 }));

  await broker.clearMessages();
  await stomp.call('COMMIT', { transaction: 't' });

  expect([await texts('to'), await retainedAt(broker.mqttPort, '#')]).toEqual([[], []]);
  expect(await list('/jobs/%2F')).toMatchObject([{ state: 'cancelled' }]);
});
