import { describe, expect, test } from 'vitest';
import { fillSession, prepareComparison } from '../../../compat/migration/protocols.ts';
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

  test.each(['before', 'after'])('arrive whole and once after an interruption %s a write', async (when) => {
    const { source, target, run, interrupt } = await twoBrokers();
    const compare = await prepareComparison(at(source.url), 'quorum');
    await expect(interrupt(6, when)).rejects.toThrow('interrupted');

    expect((await run()).code).toBe(0);

    const { before, after } = await compare(at(target.url));
    expect(after).toEqual(before);
  });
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
