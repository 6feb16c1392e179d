import { expect, test } from 'vitest';
import { stage } from '../../support/stage.ts';

const TYPE = 'x-federation-upstream';
const hop = (cluster: string, vhost = '/') => ({ 'cluster-name': cluster, vhost });

test('it passes on the messages that have a hop left and have not been at the downstream', async () => {
  const client = await (await stage()).client();
  const given = { 'x-max-hops': 2, 'x-downstream-name': 'paris', 'x-downstream-vhost': '/' };
  await client.assertExchange('to paris', TYPE, { arguments: given });
  await client.assertQueue('out');
  await client.bindQueue('out', 'to paris', '');

  const histories = {
    new: undefined,
    'one hop': [hop('rome')],
    'two hops': [hop('rome'), hop('oslo')],
    'from there': [hop('paris')],
    'from its other vhost': [hop('paris', 'other')],
    'not a list': 'paris',
    'not a table': ['paris'],
  };
  for (const [name, history] of Object.entries(histories))
    client.publish('to paris', 'key', Buffer.from(name), { headers: { 'x-received-from': history } });
  await client.waitForConfirms();

  expect(await client.drainTexts('out')).toEqual([
    'new',
    'one hop',
    'from its other vhost',
    'not a list',
    'not a table',
  ]);
});

test.each([
  [{}, 'Argument x-max-hops missing'],
  [{ 'x-max-hops': '1' }, 'Argument x-max-hops must be of type long'],
])('a declare with %j is refused, and leaves nothing', async (given, reason) => {
  const broker = await stage();
  await expect((await broker.client()).assertExchange('link', TYPE, { arguments: given })).rejects.toThrow(reason);
  await expect((await broker.client()).checkExchange('link')).rejects.toThrow('NOT_FOUND');
});

test('a redeclare must have the same number of hops', async () => {
  const client = await (await stage()).client();
  await client.assertExchange('link', TYPE, { arguments: { 'x-max-hops': 1 } });
  await expect(client.assertExchange('link', TYPE, { arguments: { 'x-max-hops': 2 } })).rejects.toThrow(
    "inequivalent arg 'x-max-hops' for exchange 'link' in vhost '/': received '2' but current is '1'",
  );
});
