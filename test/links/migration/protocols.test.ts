import { once } from 'node:events';
import rhea from 'rhea';
import { describe, expect, test, vi } from 'vitest';
import { fillSession, prepareComparison, rheaOf } from '../../../compat/migration/protocols.ts';
import { SourceQueue } from '../../../src/links/migration/source-queue.ts';
import { twoBrokers } from './support.ts';

const at = (url: string | undefined) => ({ port: Number(new URL(String(url)).port), vhost: '/' });

describe('messages of AMQP 1.0 and 0-9-1 in one queue', () => {
  test.each(['classic', 'quorum', 'stream'])('look as before to consumers of both, in a %s queue', async (type) => {
    const { source, target, run } = await twoBrokers();
    const compare = await prepareComparison(at(source.url), type);

    expect((await run()).code).toBe(0);

    const { before, after } = await compare(at(target.url));
    expect(after).toEqual(before);
    expect(after.amqp10.slice(0, 2)).toMatchObject([{ subject: 'first' }, { subject: 'second' }]);
  });

  test('arrive whole and once after an interruption between the two readings', async () => {
    const { source, target, run } = await twoBrokers();
    const compare = await prepareComparison(at(source.url), 'quorum');
    vi.spyOn(SourceQueue.prototype, 'consume').mockRejectedValueOnce(new Error('interrupted'));
    expect((await run()).code).toBe(1);

    expect((await run()).code).toBe(0);

    const { before, after } = await compare(at(target.url));
    expect(after).toEqual(before);
  });

  test.each(['before', 'after'])('arrive whole and once after an interruption %s a write', async (when) => {
    const { source, target, run, interrupt } = await twoBrokers();
    const compare = await prepareComparison(at(source.url), 'quorum');
    await expect(interrupt(6, when)).rejects.toThrow('interrupted');

    expect((await run()).code).toBe(0);

    const { before, after } = await compare(at(target.url));
    expect(after).toEqual(before);
  });
});

test('a message does not get the subject of one with the same body that expired between the two readings', async () => {
  const { source, target, from, run } = await twoBrokers();
  await from.assertQueue('jobs');
  const publisher = rheaOf(at(source.url));
  const sender = publisher.open_sender('/queues/jobs');
  await once(sender, 'sendable');
  for (const fields of [{ subject: 'expires', ttl: 1000 }, { subject: 'stays' }]) {
    sender.send({ ...fields, body: rhea.message.data_section(Buffer.from('same')) });
    await once(sender, 'accepted');
  }
  publisher.close();
  const { take } = SourceQueue.prototype;
  vi.spyOn(SourceQueue.prototype, 'take').mockImplementationOnce(async function* (this: SourceQueue, count) {
    await source.advance(1001);
    yield* take.call(this, count);
  });

  expect(await run()).toMatchObject({ code: 2, output: expect.stringContaining('it changed at the source') });
  expect((await run()).code).toBe(0);
  const consumer = rheaOf(at(target.url));
  const [{ message }] = await once(consumer.open_receiver('/queues/jobs'), 'message');
  consumer.close();
  await once(consumer, 'connection_close');
  expect(message.subject).toBe('stays');
});

test('what MQTT 5 would lose stays at the source, with the messages behind it, until the user allows that', async () => {
  const { source, from, to, run, fill } = await twoBrokers({}, { mqttPort: 0 });
  await fill('requests', {}, ['first']);
  await from.bindQueue('requests', 'amq.topic', 'news');
  await fillSession({ port: Number(source.mqttPort), vhost: '/' }, 'sensor');
  await from.send('requests', 'last');

  const { code, output } = await run();

  expect(code).toBe(2);
  expect(output).toMatch(/'mqtt-subscription-sensorqos1'.*an MQTT 5 session.*\n.*'requests'.*response topic/);
  expect([await from.depth('mqtt-subscription-sensorqos1'), await from.depth('requests')]).toEqual([1, 2]);
  expect((await run({ allowLoss: true })).code).toBe(0);
  expect(await to.drainTexts('requests')).toEqual(['first', 'hello', 'last']);
  expect(await to.drainTexts('mqtt-subscription-sensorqos1')).toEqual(['hello']);
});
