import { expect, test } from 'vitest';
import { ctl, ctlStage } from '../../cli/ctl/support.ts';
import { PASSWORD } from '../../support/operated.ts';
import { textOf } from '../../support/stage.ts';
import { eventually } from '../support.ts';
import { site, subscriber, UPSTREAMS } from './support.ts';

const SETS = '/parameters/federation-upstream-set/%2F';

/** A broker whose upstreams are its own vhosts. */
async function withUpstreams(...names: string[]) {
  const broker = await site();
  for (const name of names) {
    await broker.api('PUT', `/vhosts/${name}`);
    await broker.setUpstream(name, { uri: `amqp:///${name}` });
  }
  const sources = async () => (await broker.links()).map((link) => `${link.upstream}:${link.upstream_exchange}`).sort();
  return Object.assign(broker, { sources });
}

test('a policy names one upstream, a set, all, or those that match a pattern', async () => {
  const broker = await withUpstreams('east-1', 'east-2', 'west');
  await subscriber(broker);
  const entries = [{ upstream: 'west' }, { upstream: 'west', exchange: 'other' }, { upstream: 'missing' }];
  await broker.api('PUT', `${SETS}/some`, { value: entries });

  for (const [definition, sources] of [
    [{ 'federation-upstream': 'west' }, ['west:fed']],
    [{ 'federation-upstream-set': 'some' }, ['west:fed', 'west:other']],
    [{ 'federation-upstream-set': 'missing' }, []],
    [{ 'federation-upstream-set': 'all' }, ['east-1:fed', 'east-2:fed', 'west:fed']],
    [{ 'federation-upstream-pattern': '^east' }, ['east-1:fed', 'east-2:fed']],
  ]) {
    await broker.setPolicy(definition);
    await eventually(broker.sources).toEqual(sources);
  }
});

test('streams, internal exchanges and the queues of links are not federated', async () => {
  const broker = await withUpstreams('far');
  await broker.setPolicy({ 'federation-upstream': 'far' });
  const client = await subscriber(broker);
  await client.assertExchange('fed-internal', 'topic', { internal: true });
  await client.assertQueue('fed-stream', { arguments: { 'x-queue-type': 'stream' } });
  await client.assertQueue('federation: x', { arguments: { 'x-internal-purpose': 'federation' } });
  await eventually(broker.sources).toEqual(['far:fed']);
});

test('a URI without a path means a vhost of the same name', async () => {
  const broker = await site();
  await broker.api('PUT', '/vhosts/shop');
  await broker.api('PUT', '/parameters/federation-upstream/shop/self', { value: { uri: 'amqp://', queue: 'old' } });
  await broker.api('PUT', '/policies/shop/p', { pattern: 'new', definition: { 'federation-upstream': 'self' } });
  const client = await broker.logIn('guest', { password: 'guest', vhost: 'shop' });
  for (const queue of ['old', 'new']) await client.assertQueue(queue);
  await client.send('old', 'job');
  expect((await client.receive('new', 1)).map(textOf)).toEqual(['job']);
});

test('a link that is down says why, and never shows its password', async () => {
  const [up, down] = [await site(), await site()];
  await subscriber(down);
  await down.federateFrom({ url: up.urlFor('ann') });
  const uri = `amqp://${new URL(up.url).host}/%2F`;
  await eventually(() => down.api('GET', '/federation-links/%2F/state/down')).toMatchObject([
    {
      type: 'exchange',
      exchange: 'fed',
      vhost: '/',
      upstream: 'up',
      uri,
      error: expect.stringContaining('ACCESS_REFUSED'),
    },
  ]);
  expect(JSON.stringify([down.logs, await down.links(), await down.api('GET', '/links')])).not.toContain(PASSWORD);

  await up.addUser('ann');
  await down.untilInTime('running');
  expect(await down.api('GET', '/federation-links/state/down')).toEqual([]);
});

test("a link has the rights of its upstream's maker, at both ends", async () => {
  const broker = await site();
  await broker.api('PUT', '/vhosts/far');
  await broker.addUser('ann', { write: '^$' }, ['policymaker']);
  const asAnn = () => broker.api('PUT', `${UPSTREAMS}/far`, { value: { uri: 'amqp:///far' } }, `ann:${PASSWORD}`);
  await expect(asAnn()).rejects.toThrow('user "ann" may not connect to vhost "far"');

  await broker.permit('ann', {}, 'far');
  await asAnn();
  const client = await subscriber(broker, '#');
  await broker.setPolicy({ 'federation-upstream': 'far' });
  await broker.untilRunning();
  (await broker.logIn('ann', { vhost: 'far' })).publish('fed', 'a', Buffer.from('held'));
  await eventually(broker.links).toMatchObject([{ error: expect.stringContaining("write access to exchange 'fed'") }]);

  await broker.permit('ann');
  await broker.untilInTime('running');
  expect((await client.receive('out', 1)).map(textOf)).toEqual(['held']);
});

test('definitions bring upstreams and their policies, and a broker for tests dials none', async () => {
  const definitions = {
    vhosts: [{ name: '/' }],
    parameters: [{ vhost: '/', component: 'federation-upstream', name: 'up', value: { uri: 'amqp://127.0.0.1:1' } }],
    policies: [{ vhost: '/', name: 'p', pattern: '^fed', definition: { 'federation-upstream-set': 'all' } }],
    queues: [{ vhost: '/', name: 'fed', durable: true }],
  };
  const broker = await site({ definitions, testControls: {} });
  expect(await broker.links()).toMatchObject([{ queue: 'fed', status: 'shutdown' }]);
  expect(await broker.api('GET', '/definitions')).toMatchObject({
    parameters: definitions.parameters,
    policies: definitions.policies,
  });
});

test('invalid upstreams, sets and policies are refused with the cause', async () => {
  const broker = await site();
  for (const [fields, cause] of [
    [{ uri: undefined }, 'Key "uri" not found in u'],
    [{ uri: [] }, 'uri should be a URI'],
    [{ 'max-hops': 40_000 }, 'max-hops should be a whole number from 0 to 32767'],
    [{ expires: 0 }, 'expires should be a whole number from 1'],
    [{ 'queue-type': 'stream' }, 'queue-type should be one of'],
  ])
    await expect(broker.setUpstream('u', { uri: 'amqp://', ...fields })).rejects.toThrow(cause);
  for (const [value, cause] of [
    [{ upstream: 'u' }, 's should be a list of objects'],
    [[null], 's should be an object'],
    [[{ upstream: 'u', uri: 'amqp://' }], 'Unrecognised terms'],
  ])
    await expect(broker.api('PUT', `${SETS}/s`, { value })).rejects.toThrow(cause);
  for (const [definition, cause] of [
    [{ 'federation-upstream': 'u', 'federation-upstream-set': 'all' }, 'together'],
    [{ 'federation-upstream-pattern': '(' }, '400'],
    [{ 'federation-upstream': 1 }, 'federation-upstream must be string'],
  ])
    await expect(broker.setPolicy(definition)).rejects.toThrow(cause);
});

test("RabbitMQ's commands set up, list and restart a link, and a metric counts it", async () => {
  const api = await ctlStage();
  await (await api.client()).assertQueue('fed');
  await ctl(['set_parameter', 'federation-upstream', 'u', '{"uri": "amqp://", "queue": "origin"}']);
  await ctl(['set_parameter', 'federation-upstream-set', 's', '[{"upstream": "u"}]']);
  await ctl(['set_policy', 'p', '^fed', '{"federation-upstream-set": "s"}']);
  const status = async (flags = '') =>
    JSON.parse((await ctl(`federation_status --formatter json${flags}`)).lines.join(''));
  await eventually(status).toMatchObject([{ queue: 'fed', upstream_queue: 'origin', exchange: '', status: 'running' }]);
  expect(await status(' --only-down')).toEqual([]);
  const metrics = await fetch(`${api.httpUrl}/metrics`, { headers: { authorization: `Basic ${btoa('guest:guest')}` } });
  expect(await metrics.text()).toContain('rabbitmq_federation_links{status="running"} 1');

  const [{ id }] = await status();
  const codes = [(await ctl(`restart_federation_link ${id}`)).code, (await ctl('restart_federation_link none')).code];
  expect(codes).toEqual([0, 69]);
});
