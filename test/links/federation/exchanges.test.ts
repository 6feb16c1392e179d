import { describe, expect, test } from 'vitest';
import { PartitionProxy } from '../../../compat/cluster/partition-proxy.ts';
import { numbered, scratchFolder, textOf } from '../../support/stage.ts';
import { eventually } from '../support.ts';
import { publish, site, subscriber, UPSTREAMS } from './support.ts';

const named = (clusterName: string) => ({ clusterName });

async function pair(settings: object = {}, ...keys: string[]) {
  const [up, down] = [await site(named('rome')), await site(named('paris'))];
  const client = await subscriber(down, ...keys);
  await down.federateFrom(up, settings);
  await down.untilRunning();
  return { up, down, client };
}

const QUEUE = 'federation: fed -> paris';

test('the messages that are bound downstream cross, and say where they came from', async () => {
  const { up, client } = await pair({}, 'a.*');
  const publisher = await up.client();
  publisher.publish('fed', 'b.1', Buffer.from('unwanted'));
  publisher.publish('fed', 'a.1', Buffer.from('wanted'), { userId: 'guest', appId: 'shop', headers: { own: 1 } });

  const [message] = await client.receive('out', 1);
  expect([textOf(message), message.fields.exchange, message.fields.routingKey]).toEqual(['wanted', 'fed', 'a.1']);
  expect(message.properties).toMatchObject({ userId: undefined, appId: 'shop' });
  const uri = `amqp://${new URL(up.url).host}`;
  expect(message.properties.headers).toEqual({
    own: 1,
    'x-received-from': [{ uri, exchange: 'fed', redelivered: false, 'cluster-name': 'rome', vhost: '/' }],
  });
  expect(await up.declared()).toEqual([QUEUE, `${QUEUE} B`]);
});

describe('bindings', () => {
  test('a key stays bound upstream as long as any queue wants it', async () => {
    const { up, client } = await pair({}, 'a');
    await client.assertQueue('other');
    for (const key of ['a', 'b']) await client.bindQueue('other', 'fed', key);
    await client.unbindQueue('out', 'fed', 'a');
    await client.bindQueue('out', 'fed', 'c');
    await eventually(up.boundKeys).toEqual(['a', 'b', 'c']);

    await client.deleteQueue('other');
    await eventually(up.boundKeys).toEqual(['c']);
  });

  test('more than a batch arrive, and leave', async () => {
    const keys = numbered(450).sort();
    const { up, client } = await pair({}, ...keys);
    expect(await up.boundKeys()).toEqual(keys);
    await client.deleteQueue('out');
    await eventually(up.boundKeys).toEqual([]);
  });

  test('a headers exchange matches as it does locally, also on headers that start with x-', async () => {
    const [up, down] = [await site(), await site()];
    const client = await down.client();
    await client.assertExchange('fed', 'headers');
    await client.assertQueue('out');
    await client.bindQueue('out', 'fed', '', { 'x-match': 'all-with-x', size: 1, 'x-kind': 'a' });
    await down.federateFrom(up);
    await down.untilRunning();

    const publisher = await up.client();
    for (const kind of 'ba') publisher.publish('fed', '', Buffer.from(kind), { headers: { size: 1, 'x-kind': kind } });
    expect((await client.receive('out', 1)).map(textOf)).toEqual(['a']);
  });

  test('one that the upstream refuses takes the link down, and the earlier ones go on collecting', async () => {
    const { up, down, client } = await pair({}, 'open');
    await up.api('PUT', '/topic-permissions/%2F/guest', { exchange: 'fed', write: '.*', read: '^open' });
    await client.bindQueue('out', 'fed', 'secret');
    await client.bindQueue('out', 'fed', 'open.too');
    await eventually(down.links).toMatchObject([{ status: 'error', error: expect.stringContaining("'secret'") }]);
    await down.api('DELETE', `/federation-links/vhost/%2F/${(await down.links())[0].id}/node/restart`);
    await eventually(up.declared).toHaveLength(3);
    await eventually(down.statuses).toEqual(['error']);
    await publish(up, 'open');

    await client.unbindQueue('out', 'fed', 'secret');
    await down.untilInTime('running');
    expect((await client.receive('out', 1)).map(textOf)).toEqual(['open']);
    expect(await up.boundKeys()).toEqual(['open', 'open.too']);
    expect(await up.declared()).toHaveLength(2);
  });

  test('no message is lost or doubled while they are switched again and again', async () => {
    const { up, down, client } = await pair({}, ...numbered(20));
    const [{ id }] = await down.links();
    const publisher = await up.client();
    let [count, isDone] = [0, false];
    const traffic = (async () => {
      for (; !isDone; await publisher.waitForConfirms())
        publisher.publish('fed', `${count % 20}`, Buffer.from(`${count++}`));
    })();
    for (const suffix of 'ABAB') {
      await down.api('DELETE', `/federation-links/vhost/%2F/${id}/node/restart`);
      await eventually(up.declared).toEqual([QUEUE, `${QUEUE} ${suffix}`]);
    }
    isDone = true;
    await traffic;
    expect((await client.receive('out', count)).map(textOf)).toEqual(numbered(count));
  });
});

describe('what is published while a link is away arrives', () => {
  test('after a cut, with the bindings that have changed meanwhile', async () => {
    const [up, down] = [await site(), await site()];
    const proxy = await PartitionProxy.to(Number(new URL(up.url).port));
    const client = await subscriber(down, 'kept', 'dropped');
    await down.federateFrom({ url: `amqp://127.0.0.1:${proxy.port}` });
    await down.untilRunning();

    proxy.drop();
    await eventually(down.statuses).toEqual(['error']);
    await publish(up, 'kept');
    await client.unbindQueue('out', 'fed', 'dropped');
    await client.bindQueue('out', 'fed', 'new');
    await down.untilInTime('running');

    expect((await client.receive('out', 1)).map(textOf)).toEqual(['kept']);
    expect(await up.boundKeys()).toEqual(['kept', 'new']);
    proxy.close();
  });

  test('after a restart of a downstream that has no cluster name', async () => {
    const [up, down] = [await site(), await site({ dataDir: scratchFolder() })];
    await subscriber(down, '#');
    await down.federateFrom(up);
    await down.untilRunning();
    await down.restart(() => publish(up, 'meanwhile'));
    expect((await (await down.client()).receive('out', 1)).map(textOf)).toEqual(['meanwhile']);
  });

  test('in order, when new settings need a new queue', async () => {
    const { up, down, client } = await pair({ 'prefetch-count': 2 }, '#');
    await down.api('PUT', '/policies/%2F/full', {
      pattern: 'out',
      definition: { 'max-length': 0, overflow: 'reject-publish' },
    });
    await publish(up, ...numbered(10));
    await down.federateFrom(up, { 'queue-type': 'quorum', expires: 600_000, 'prefetch-count': 1 });
    await eventually(up.declared).toContain(`${QUEUE} (interim)`);
    await eventually(
      async () => (await up.api('GET', `/queues/%2F/${encodeURIComponent(QUEUE)}/bindings`)).length,
    ).toBe(1);
    await publish(up, ...numbered(10, 10));

    await down.api('DELETE', '/policies/%2F/full');
    await down.untilInTime('running');
    await publish(up, '20');
    expect((await client.receive('out', 21)).map(textOf)).toEqual(numbered(21));
    expect(await up.api('GET', '/queues')).toMatchObject([
      { name: QUEUE, type: 'quorum', arguments: { 'x-expires': 600_000 } },
    ]);
  });
});

test('a link whose exchange was deleted upstream notices, and declares it again', async () => {
  const { up, down } = await pair({}, 'a');
  await (await up.client()).deleteExchange('fed');
  await down.advance(90_000);
  await eventually(down.links).toMatchObject([{ error: "NOT_FOUND - no exchange 'fed' in vhost '/'" }]);
  await down.untilInTime('running');
  expect(await up.boundKeys()).toEqual(['a']);
});

test('an exchange that is deleted and declared again upstream gets its bindings back', async () => {
  const { up, down } = await pair({}, 'a', 'b');
  const client = await up.client();
  await client.deleteExchange('fed');
  await client.assertExchange('fed', 'topic');
  await down.advance(90_000);
  await eventually(up.boundKeys).toEqual(['a', 'b']);
});

describe("a link's queue and exchange upstream", () => {
  test.each([
    ['its policy is deleted', (down) => down.api('DELETE', '/policies/%2F/federate')],
    ['its upstream is deleted', (down) => down.api('DELETE', `${UPSTREAMS}/up`)],
    ['its exchange is deleted', (down) => down.api('DELETE', '/exchanges/%2F/fed')],
    ['its vhost is deleted', (down) => down.api('DELETE', '/vhosts/%2F')],
    ['its broker, which is in memory, closes', (down) => down.close()],
  ])('go when %s', async (_, end) => {
    const { up, down } = await pair({}, 'a');
    await end(down);
    await eventually(up.declared).toEqual([]);
  });

  test('stay if the upstream says never to clean up', async () => {
    const { up, down } = await pair({ 'resource-cleanup-mode': 'never' }, 'a');
    await down.api('DELETE', '/policies/%2F/federate');
    await eventually(() => up.api('GET', '/connections')).toEqual([]);
    expect(await up.declared()).toEqual([QUEUE, `${QUEUE} B`]);
  });

  test('follow a new cluster name', async () => {
    const { up, down } = await pair({}, 'a');
    await down.api('PUT', '/cluster-name', { name: 'lyon' });
    await eventually(up.declared).toEqual(['federation: fed -> lyon', 'federation: fed -> lyon B']);
  });

  test('get names that fit, however long the exchange is named', async () => {
    const [up, down] = [await site(), await site()];
    const [name, client] = [`fed${'é'.repeat(126)}`, await down.client()];
    await client.assertExchange(name, 'fanout');
    await client.assertQueue('out');
    await client.bindQueue('out', name, '');
    await down.federateFrom(up);
    await down.untilRunning();
    (await up.client()).publish(name, '', Buffer.from('far'));
    expect((await client.receive('out', 1)).map(textOf)).toEqual(['far']);
  });
});

test('an upstream that lacks the exchange type gets a fanout, and the link counts the hops', async () => {
  const up = await site({ settings: { disabledExchangeTypes: ['x-federation-upstream'] } });
  const down = await site();
  const client = await subscriber(down, '#');
  await down.federateFrom(up);
  await down.untilRunning();
  const publisher = await up.client();
  publisher.publish('fed', 'a', Buffer.from('second hop'), { headers: { 'x-received-from': [{}] } });
  publisher.publish('fed', 'a', Buffer.from('first hop'));
  expect((await client.receive('out', 1)).map(textOf)).toEqual(['first hop']);
});

// None of these brokers is given a name, so all have the same cluster name.
describe('several brokers', () => {
  async function ring(maxHops: number) {
    const brokers = [await site(), await site(), await site()];
    const clients = await Promise.all(brokers.map((broker, index) => subscriber(broker, 'all.*', `only.${index}`)));
    for (const [index, broker] of brokers.entries())
      await broker.federateFrom(brokers.at(index - 1), { 'max-hops': maxHops });
    for (const broker of brokers) await broker.untilRunning();
    return { brokers, clients };
  }

  test.each([2, 10])('a ring of three with max-hops %i delivers each message once everywhere', async (maxHops) => {
    const { brokers, clients } = await ring(maxHops);
    for (const [index, broker] of brokers.entries()) {
      const others = [0, 1, 2].filter((other) => other !== index).map((other) => `only.${other}`);
      await eventually(broker.boundKeys).toEqual(['all.*', 'all.*', ...others]);
    }
    for (const [index, broker] of brokers.entries()) await publish(broker, `all.${index}`);
    // Links keep the order, so a message that went round again would come before these.
    for (const client of clients) await eventually(() => client.depth('out')).toBe(3);
    for (const broker of brokers) await publish(broker, 'all.end');

    for (const client of clients) {
      const texts = (await client.receive('out', 6)).map(textOf);
      expect(texts.sort()).toEqual(['all.0', 'all.1', 'all.2', 'all.end', 'all.end', 'all.end']);
    }
    for (const client of clients) await client.deleteQueue('out');
    for (const broker of brokers) await eventually(broker.boundKeys).toEqual([]);
  });

  test('by default a message crosses one link', async () => {
    const { brokers, clients } = await ring(1);
    await publish(brokers[0], 'all.first');
    await eventually(() => clients[1].depth('out')).toBe(1);
    await publish(brokers[1], 'all.second');
    expect((await clients[2].receive('out', 1)).map(textOf)).toEqual(['all.second']);
  });

  test('two downstreams of one upstream both get every message', async () => {
    const [up, ...downs] = [await site(), await site(), await site()];
    const clients = await Promise.all(downs.map((down) => subscriber(down, '#')));
    for (const down of downs) await down.federateFrom(up);
    for (const down of downs) await down.untilRunning();
    await publish(up, 'a', 'b');
    for (const client of clients) expect((await client.receive('out', 2)).map(textOf)).toEqual(['a', 'b']);
  });
});
