import { expect, test } from 'vitest';
import { dial, LASTING, loginOf, retainedAt } from '../protocols/mqtt/support.ts';
import { startLeveret } from '../support/process.ts';
import { emptyStore, startNode, twoNodes } from './support/nodes.ts';

const IN_SHOP = loginOf('shop:guest', 'guest');
const AS_GUEST = { authorization: `Basic ${btoa('guest:guest')}` };
const DEVICE = { ...IN_SHOP, ...LASTING, clientId: 'device' };

test('a client id is taken over through another node, with its session', async () => {
  const { a, b } = await twoNodes({ mqttPort: 0 });
  const will = { topic: 't', payload: 'x'.repeat(60_000), qos: 1 };
  const first = await dial(a.mqttPort, { ...DEVICE, will });
  await first.subscribe('t');

  const second = await dial(b.mqttPort, DEVICE);
  expect(await first.next('disconnect')).toMatchObject({ reasonCode: 0x8e });
  expect(await second.receive()).toEqual([`t=${will.payload}`]);
  const third = await dial(a.mqttPort, DEVICE);

  expect(await second.next('disconnect')).toMatchObject({ reasonCode: 0x8e });
  expect(third.connack.sessionPresent).toBe(true);
});

test('sessions, retained messages and delayed wills move with their vhost', async () => {
  const { a, b } = await twoNodes({ mqttPort: 0 });
  const device = await dial(a.mqttPort, DEVICE);
  await device.subscribe('t/#');
  await device.leave();
  const will = { topic: 't/will', payload: 'gone', qos: 1, properties: { willDelayInterval: 1 } };
  await (await dial(a.mqttPort, { ...IN_SHOP, ...LASTING, will })).retain('t/kept', 'safe');

  await b.close();
  await expect.poll(a.owned, { timeout: 10_000 }).toContain('shop');

  expect(await (await dial(a.mqttPort, DEVICE)).receive(2)).toEqual(['t/kept=safe', 't/will=gone']);
  expect(await retainedAt(a.mqttPort, 't/#', IN_SHOP)).toEqual(['t/kept=safe']);
});

test('sessions, retained messages and delayed wills survive the kill of their node', async () => {
  const store = await emptyStore();
  const owner = await startLeveret(['start', '--store', store, '--mqtt-port', '0']);
  const survivor = await startNode(store, 'b@here', { mqttPort: 0 });
  const { listeners } = await (
    await fetch(`${owner.health.replace('/health', '')}/api/overview`, { headers: AS_GUEST })
  ).json();
  const { port } = listeners.find(({ protocol }) => protocol === 'mqtt');
  const session = { ...LASTING, clientId: 'device' };
  const device = await dial(port, session);
  await device.subscribe('t/#');
  await device.leave();
  const will = { topic: 't/will', payload: 'gone', qos: 1, retain: true, properties: { willDelayInterval: 2 } };
  await (await dial(port, { ...LASTING, will })).leave();
  await (await dial(port)).retain('t/kept', 'safe');
  expect(survivor.owned()).toEqual([]);

  owner.child.kill('SIGKILL');
  await expect.poll(survivor.owned).toEqual(['/']);

  expect((await (await dial(survivor.mqttPort, session)).receive(2)).sort()).toEqual(['t/kept=safe', 't/will=gone']);
  expect((await retainedAt(survivor.mqttPort, 't/#')).sort()).toEqual(['t/kept=safe', 't/will=gone']);
});
