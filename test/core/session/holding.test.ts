import { expect, onTestFinished, test } from 'vitest';
import { jumpAwareClock } from '../../../src/runtime/clock.ts';
import { launch } from '../../../src/server/launch.ts';
import { ManualClock } from '../../support/manual-clock.ts';
import { clientFor, stage } from '../../support/stage.ts';

test.each([undefined, 'real'] as const)(
  'a jump of the wall clock times out no delivery, and time that passes does (test controls: %s)',
  async (testControls) => {
    const monotonic = new ManualClock();
    let aheadMs = 0;
    const message = jumpAwareClock({ nowMs: () => monotonic.nowMs() + aheadMs }, monotonic);
    const settings = { ackTimeoutMs: 2000 };
    const broker = await launch({ port: 0, testControls, settings, clocks: { message, monotonic } });
    onTestFinished(broker.close);
    const client = await clientFor(broker.url);
    await client.assertQueue('jobs');
    await client.send('jobs', ['job']);
    await client.get('jobs');
    const { unacked } = broker.broker.vhost('/').anyQueue('jobs');

    aheadMs = 8 * 3_600_000;
    await monotonic.advance(1999);
    expect(unacked.count).toBe(1);
    await monotonic.advance(1);
    expect(unacked.count).toBe(0);
  },
);

test("the arguments of one connection's consumers have a limit, and those that end make room", async () => {
  const client = await (await stage()).client();
  await client.assertQueue('jobs');
  // Each counts as 0.96 MB, so 69 fit.
  const consume = (channel) => channel.consume('jobs', () => {}, { arguments: { list: Array(15_000).fill(null) } });
  const consumers = [];
  for (let count = 0; count < 69; count++) consumers.push(await consume(client));
  const other = (await client.model.createChannel()).on('error', () => {});

  await expect(consume(other)).rejects.toThrow("the arguments of a connection's consumers may take");

  await client.cancel(consumers[0].consumerTag);
  await expect(consume(client)).resolves.toHaveProperty('consumerTag');
});
