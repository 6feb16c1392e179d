import { expect, test } from 'vitest';
import { ctl, ctlStage, must } from './support.ts';

test('trace_on copies what is published to the firehose, until trace_off', async () => {
  const client = await (await ctlStage()).client();
  await client.assertQueue('seen');
  await client.bindQueue('seen', 'amq.rabbitmq.trace', 'publish.#');
  const publish = async (text: string) => {
    client.publish('amq.fanout', '', Buffer.from(text));
    await client.waitForConfirms();
  };

  await publish('before');
  await must('trace_on');
  await publish('during');
  await must('trace_off');
  await publish('after');

  expect(await client.drainTexts('seen')).toEqual(['during']);
  expect((await ctl('trace_on -p absent')).code).toBe(65);
});

test.each([true, 'true'])('definitions switch the firehose on with %j, at each start', async (tracing) => {
  const api = await ctlStage({ definitions: { vhosts: [{ name: '/', tracing }] } });
  expect(await api.get('/vhosts/%2F')).toMatchObject({ tracing: true });

  await must('trace_off', 'stop_app', 'start_app');
  expect(await api.get('/vhosts/%2F')).toMatchObject({ tracing: true });
});
