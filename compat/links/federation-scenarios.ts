// Each scenario runs between two RabbitMQ vhosts, and then with Leveret downstream, upstream and at both ends.
import { deepStrictEqual } from 'node:assert';
import type { Options } from 'amqplib';
import { check, type Outcome } from '../report.ts';
import { Pair, type Side } from './federation-pair.ts';
import type { Nodes } from './nodes.ts';

const RICH: Options.Publish = {
  ...{ persistent: true, contentType: 'text/plain', contentEncoding: 'identity', priority: 3, correlationId: 'c' },
  ...{ replyTo: 'r', expiration: '600000', messageId: 'm', timestamp: 1_700_000_000, type: 't', appId: 'a' },
  userId: 'guest',
  headers: { text: 'é', number: 7, nested: { list: [1, 'two', true] } },
};
const UPSTREAM = '/parameters/federation-upstream/VHOST/u';
const SET = '/parameters/federation-upstream-set/VHOST/s';

async function publish({ client }: Side, key: string, options: Options.Publish = {}, exchange = 'fed') {
  client.publish(exchange, key, Buffer.from(key), options);
  await client.waitForConfirms();
}

const withHistory = (history: unknown) => ({ headers: { 'x-received-from': history } });

const SCENARIOS: Record<string, (pair: Pair) => Promise<void>> = {
  async 'an exchange with the default settings'(pair) {
    const { up, down } = pair;
    await down.subscribe('a.*');
    await down.federateFrom(up);
    await pair.noteLinks('running');
    await pair.noteUpstreamObjects();
    await publish(up, 'b.unbound');
    await publish(up, 'a.second hop', withHistory([{ 'cluster-name': 'far', vhost: '/' }]));
    await publish(up, 'a.rich', RICH);
    await publish(up, 'a.not a list', withHistory('text'));
    await publish(up, 'b.copied', { CC: ['a.cc'] });
    await pair.noteMessages(down, 'out', 3);
  },
  async 'bindings follow, and all is removed with the policy'(pair) {
    const { up, down } = pair;
    await down.subscribe('a', 'b');
    await down.federateFrom(up);
    await down.client.assertQueue('other');
    await down.client.bindQueue('other', 'fed', 'a');
    await down.client.unbindQueue('out', 'fed', 'a');
    await down.client.unbindQueue('out', 'fed', 'b');
    await down.client.bindQueue('other', 'fed', 'c', { own: 'argument' });
    await up.untilLinksBind('a', 'c');
    await pair.noteUpstreamObjects();
    await down.api('DELETE', '/policies/VHOST/p');
    await up.until('the queue is gone', async () => (await up.api('GET', '/queues/VHOST')).length === 0);
    await pair.noteLinks();
    await pair.noteUpstreamObjects();
  },
  async 'an exchange with every setting'(pair) {
    const { up, down } = pair;
    await down.subscribe('#');
    await down.federateFrom(up, {
      ...{ exchange: 'origin', 'max-hops': 3, expires: 600_000, 'message-ttl': 500_000, 'queue-type': 'quorum' },
      ...{ 'trust-user-id': true, 'prefetch-count': 5, 'ack-mode': 'on-publish', 'reconnect-delay': 1 },
      ...{ 'resource-cleanup-mode': 'never', 'channel-use-mode': 'single', 'bind-nowait': true },
    });
    await up.untilLinksBind('#');
    await pair.noteLinks('running');
    await pair.noteUpstreamObjects();
    await publish(up, 'too far', withHistory([{}, {}, {}]), 'origin');
    await publish(up, 'third hop', { ...withHistory([{ uri: 'b' }, { uri: 'a' }]), userId: 'guest' }, 'origin');
    await pair.noteMessages(down, 'out', 1);
  },
  async 'a binding from further down goes on while it has hops left'(pair) {
    const { up, down } = pair;
    await down.subscribe();
    await down.federateFrom(up, { 'max-hops': 3 });
    for (const hops of [1, 2, 9]) {
      const from = [{ 'cluster-name': 'far', vhost: '/', exchange: '/:fed A', hops }];
      await down.client.bindQueue('out', 'fed', `${hops}`, { 'x-bound-from': from });
    }
    await up.untilLinksBind('2', '9');
    await pair.noteUpstreamObjects();
  },
  async 'in both directions with hops to spare, nothing comes back'(pair) {
    const { up, down } = pair;
    for (const side of [up, down]) await side.subscribe('#');
    await down.federateFrom(up, { 'max-hops': 5 });
    await up.federateFrom(down, { 'max-hops': 5 });
    for (const [from, to] of [
      [up, down],
      [down, up],
      [up, down],
    ]) {
      await publish(from, 'once');
      await pair.noteMessages(to, 'out', 1);
      await pair.noteMessages(from, 'out', 1);
    }
  },
  async 'a queue pulls when it gets a consumer'(pair) {
    const { up, down } = pair;
    await down.client.assertQueue('fed', { maxLength: 99 });
    await down.federateFrom(up);
    await pair.noteLinks('running');
    await pair.noteUpstreamObjects();
    await up.client.bindQueue('fed', 'amq.topic', '#');
    await publish(up, 'rich', { ...RICH, CC: ['other'] }, 'amq.topic');
    await publish(up, 'not a list', withHistory('text'), 'amq.topic');
    await publish(up, 'has hopped', withHistory([{ uri: 'far' }]), 'amq.topic');
    pair.note(await up.client.checkQueue('fed'));
    await pair.noteMessages(down, 'fed', 3);
    await up.until('the link has paused', async () => (await up.client.checkQueue('fed')).consumerCount === 0);
  },
  async "a quorum queue of another name, and the link's consumer"(pair) {
    const { up, down } = pair;
    await down.client.assertQueue('fed', { arguments: { 'x-queue-type': 'quorum' } });
    await down.federateFrom(up, { queue: 'origin', 'consumer-tag': 'mine', 'prefetch-count': 7 });
    await pair.noteLinks('running');
    await pair.noteUpstreamObjects();
    await publish(up, 'origin', {}, '');
    await pair.noteMessages(down, 'fed', 1);
    await down.client.consume('fed', () => {});
    const consumers = () =>
      up.api('GET', '/consumers/VHOST?columns=consumer_tag,prefetch_count,ack_required,arguments');
    await up.until('the consumer is listed', async () => (await consumers()).length === 1);
    pair.note(await consumers());
  },
  async 'a set, a pattern, and the routes'(pair) {
    const { up, down } = pair;
    await down.subscribe();
    await pair.noteAnswer('PUT', UPSTREAM, { value: { uri: [up.uri] } });
    await pair.noteAnswer('PUT', `${UPSTREAM}-wrong`, { value: { uri: up.uri.replace(':guest@', ':wrong@') } });
    await pair.noteAnswer('PUT', SET, {
      value: [{ upstream: 'u' }, { upstream: 'u', exchange: 'x' }, { upstream: 'none' }],
    });
    await pair.noteAnswer('GET', SET);
    await down.setPolicy({ 'federation-upstream-set': 's' });
    await pair.noteLinks('running', 'running');
    await down.setPolicy({ 'federation-upstream-pattern': '^u' });
    await pair.noteLinks('error', 'running');
    pair.note(await down.api('GET', '/federation-links/VHOST/state/down?columns=upstream'));
    const { id, node } = (await down.links('error', 'running')).find(({ upstream }) => upstream === 'u') ?? {};
    const suffixes = async () =>
      (await up.api('GET', '/exchanges/VHOST')).flatMap(({ name }) => /:fed ([AB])$/.exec(name)?.[1] ?? []).join();
    const before = await suffixes();
    for (const each of [id, 'none'])
      pair.note(await down.node.request('DELETE', `/federation-links/vhost/${down.vhost}/${each}/${node}/restart`));
    await up.until('the bindings are switched', async () => (await suffixes()) === (before === 'A' ? 'B' : 'A'));
    await pair.noteAnswer('GET', '/federation-links/none');
    await pair.noteAnswer('DELETE', UPSTREAM);
    await pair.noteLinks('error');
  },
  async 'invalid values'(pair) {
    for (const fault of [
      { uri: undefined },
      { other: 1 },
      { 'max-hops': '1' },
      { 'ack-mode': 'never' },
      { 'queue-type': 'stream' },
      { 'trust-user-id': 'true' },
      { exchange: 5 },
      { expires: null },
    ])
      await pair.noteAnswer('PUT', UPSTREAM, { value: { uri: pair.up.uri, ...fault } });
    for (const value of [[{}], [{ upstream: 'u', other: 1 }], {}]) await pair.noteAnswer('PUT', SET, { value });
    for (const given of [{}, { 'x-max-hops': '1' }, { 'x-max-hops': 1 }, { 'x-max-hops': 2 }])
      await pair.noteAnswer('PUT', '/exchanges/VHOST/x', { type: 'x-federation-upstream', arguments: given });
  },
};

export async function* federationScenarios({ leveret, rabbitmq }: Nodes): AsyncIterable<Outcome> {
  const pairings = [
    ['Leveret downstream', rabbitmq, leveret],
    ['Leveret upstream', leveret, rabbitmq],
    ['Leveret at both ends', leveret, leveret],
  ] as const;
  // They run one at a time, because a change to any upstream restarts RabbitMQ's links in other vhosts too.
  for (const [name, scenario] of Object.entries(SCENARIOS)) {
    let expected: unknown[] | undefined;
    for (const [pairing, upstream, downstream] of pairings) {
      yield check(`federation, ${pairing}: ${name}`, async () => {
        expected ??= await Pair.run(rabbitmq, rabbitmq, scenario);
        deepStrictEqual(await Pair.run(upstream, downstream, scenario), expected);
      });
    }
  }
}
