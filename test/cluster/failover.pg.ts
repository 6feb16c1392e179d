// Every feature is in mid-work, through a node that does not own the vhost, when the owner fails.
import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { PartitionProxy } from '../../compat/cluster/partition-proxy.ts';
import { runMigration } from '../../src/cli/migrate.ts';
import type { VersionName } from '../../src/core/version/versions.ts';
import { TargetQueue } from '../../src/links/migration/target-queue.ts';
import { linkStage } from '../links/support.ts';
import { dial, LASTING, retainedAt } from '../protocols/mqtt/support.ts';
import { adminUrlOf, backupOf, inTheMiddle, JOBS, restored, withJobs } from '../storage/backup/backing-up.ts';
import { operatedStage } from '../support/operated.ts';
import { startLeveret } from '../support/process.ts';
import { numbered, stage, textOf } from '../support/stage.ts';
import { emptyStore, startNode } from './support/nodes.ts';
import { PROTOCOLS, queueOf } from './support/protocols.ts';

/** The owner is a process of its own, and reaches PostgreSQL through a proxy. `far` is another broker, for links. */
async function cluster(from: VersionName, to: VersionName) {
  const store = await emptyStore();
  const proxy = await PartitionProxy.to(Number(new URL(store).port));
  onTestFinished(() => proxy.close());
  const proxied = Object.assign(new URL(store), { port: proxy.port }).href;
  const owner = await startLeveret(['start', '--store', proxied, '--rabbitmq-version', from]);
  const heir = await startNode(store, 'heir', { mqttPort: 0, stompPort: 0, rabbitmqVersion: to });
  expect(heir.owned()).toEqual([]);
  return { proxy, owner, heir, far: await linkStage(), steps: new EventEmitter(), traffic: [] as string[][] };
}

type Cluster = Awaited<ReturnType<typeof cluster>>;
/** Starts some work, and resolves with what checks it after the failover. */
type Feature = (cluster: Cluster) => Promise<() => Promise<unknown>>;

/** The owner's and the heir's versions vary too, so that each feature meets each version. */
const FAILOVERS: [fate: string, from: VersionName, to: VersionName, strike: (cluster: Cluster) => unknown][] = [
  ['stopped', '3.13', '4.3', ({ owner }) => owner.child.kill('SIGTERM')],
  ['killed', '4.3', '4.2', ({ owner }) => owner.child.kill('SIGKILL')],
  ['cut off from PostgreSQL', '4.2', '4.2', ({ proxy }) => proxy.cut()],
];

/** Sends from shortly before the failover until a send fails, or 300 are confirmed. Resolves with the confirmed ones. */
async function confirmedOf({ steps, traffic }: Cluster, send: (text: string) => Promise<unknown>) {
  const confirmed: string[] = [];
  traffic.push(confirmed);
  await once(steps, 'traffic');
  try {
    for (const text of numbered(300)) {
      await send(text);
      confirmed.push(text);
      await sleep(5);
    }
  } catch {
    // The failover has closed the connection.
  }
  return confirmed;
}

const overProtocol =
  (protocol: string, name: string): Feature =>
  async (cluster) => {
    const { heir } = cluster;
    await heir.api('PUT', `/queues/%2F/${name}`, { durable: true });
    const client = await PROTOCOLS[protocol](heir, name);
    await client.send('held');
    expect(await client.hold()).toBe('held');
    const sending = confirmedOf(cluster, client.send);
    return async () => {
      const wanted = ['held', ...(await sending)];
      const found = await (await heir.client()).drainTexts(queueOf(protocol, name));
      expect(found.slice(0, wanted.length)).toEqual(wanted);
      expect(found.length).toBeLessThanOrEqual(wanted.length + 1);
      await (await PROTOCOLS[protocol](heir, name)).send('again');
    };
  };

/** `make` sets up a link that fills the queue `name` at one broker from that at the other. */
const overLink =
  (name: string, isInward: boolean, make: (cluster: Cluster) => Promise<unknown>, exchange = ''): Feature =>
  async (cluster) => {
    const { heir, far } = cluster;
    const [from, to] = isInward ? [far, heir] : [heir, far];
    const [publisher, arrived] = [await from.client(), new Set<string>()];
    for (const client of [publisher, await to.client()]) await client.assertQueue(name);
    await make(cluster);
    const nodesOf = async () =>
      (await heir.api('GET', '/links')).flatMap((link) =>
        link.name.includes(name) && link.state === 'running' ? link.node : [],
      );
    const consume = async () => {
      const client = await to.client();
      await client.consume(name, (message) => {
        arrived.add(textOf(message));
        client.ack(message);
      });
    };
    await consume();
    await expect.poll(nodesOf).toHaveLength(1);
    const sending = confirmedOf(cluster, (text) => {
      publisher.publish(exchange, name, Buffer.from(text), { persistent: true });
      return publisher.waitForConfirms();
    });
    return async () => {
      if (isInward) await consume();
      const confirmed = await sending;
      await expect.poll(() => confirmed.filter((text) => !arrived.has(text))).toEqual([]);
      await expect.poll(nodesOf).toEqual(['heir']);
      if (isInward && !exchange) expect(await publisher.checkQueue(name)).toMatchObject({ consumerCount: 1 });
    };
  };

const shovel = (name: string, remoteEnd: 'src-uri' | 'dest-uri') =>
  overLink(name, remoteEnd === 'src-uri', ({ heir, far }) => {
    const value = { 'src-uri': 'amqp://', 'src-queue': name, 'dest-uri': 'amqp://', 'dest-queue': name };
    return heir.api('PUT', `/parameters/shovel/%2F/${name}`, { value: { ...value, [remoteEnd]: far.url } });
  });

async function federate({ heir, far }: Cluster, name: string, kind: 'queues' | 'exchanges') {
  await heir.api('PUT', `/parameters/federation-upstream/%2F/${name}`, { value: { uri: far.url } });
  const definition = { 'federation-upstream': name };
  await heir.api('PUT', `/policies/%2F/${name}`, { pattern: `^${name}$`, 'apply-to': kind, definition });
}

const FEATURES: Record<string, Feature> = {
  ...Object.fromEntries(Object.keys(PROTOCOLS).map((protocol, at) => [protocol, overProtocol(protocol, `q${at}`)])),
  'a shovel from afar': shovel('inward', 'src-uri'),
  'a shovel to afar': shovel('outward', 'dest-uri'),
  'a federated queue': overLink('pulled', true, (cluster) => federate(cluster, 'pulled', 'queues')),
  'a federated exchange': overLink(
    'copied',
    true,
    async (cluster) => {
      const client = await cluster.heir.client();
      await client.assertExchange('copied', 'fanout');
      await client.bindQueue('copied', 'copied', '');
      await federate(cluster, 'copied', 'exchanges');
    },
    'copied',
  ),

  async "MQTT's sessions, retained messages and wills"({ heir }) {
    const session = { ...LASTING, clientId: 'device' };
    const device = await dial(heir.mqttPort, session);
    await device.subscribe('t/#');
    await device.leave();
    const will = { topic: 't/will', payload: 'gone', qos: 1, properties: { willDelayInterval: 3 } };
    await (await dial(heir.mqttPort, { ...LASTING, will })).leave();
    // The owner also has to deal with the will of a client that is still connected.
    await (await dial(heir.mqttPort, { will: { ...will, topic: 'other' }, ...LASTING })).retain('t/kept', 'safe');
    return async () => {
      expect((await (await dial(heir.mqttPort, session)).receive(2)).sort()).toEqual(['t/kept=safe', 't/will=gone']);
      expect(await retainedAt(heir.mqttPort, 't/#')).toEqual(['t/kept=safe']);
    };
  },

  async 'a move job'({ heir }) {
    const [client, all] = [await heir.client(), numbered(1000)];
    const move = { action: 'move', queue: 'dead', to: 'orders' };
    for (const queue of ['dead', 'orders']) await client.assertQueue(queue);
    await client.send('dead', all);
    const { id } = await heir.api('POST', '/jobs/%2F', { ...move, rate: 20 });
    const waiting = heir.ask('GET', `/jobs/%2F/${id}?wait=30000`);
    return async () => {
      expect((await waiting).json.state).not.toBe('done');
      await heir.api('POST', '/jobs/%2F', { ...move, wait: 30_000 });
      const later = await heir.client();
      expect([await later.depth('dead'), await later.depth('orders')]).toEqual([0, all.length]);
      expect((await later.receive('orders', all.length)).map(textOf)).toEqual(all);
    };
  },

  async 'why, and the record of losses'({ heir }) {
    const client = await heir.client();
    await client.assertQueue('short', { maxLength: 1 });
    await client.send('short', ['dropped', 'kept'], { messageId: 'm', persistent: true });
    const before = await heir.api('GET', '/losses/%2F?queue=short');
    expect(before.counts).toEqual({ overflowed: 1 });
    return async () => {
      expect(await heir.api('GET', '/why/%2F?id=m')).toMatchObject({ found: [{ queue: 'short' }], losses: [] });
      expect((await heir.api('GET', '/losses/%2F')).since > before.since).toBe(true);
    };
  },

  async 'a backup'({ heir }) {
    await withJobs(heir);
    let file: Promise<string>;
    await new Promise<void>((resolve) => {
      inTheMiddle(heir.broker.store, () => {
        resolve();
        return vi.waitUntil(() => heir.owned().length > 0, 30_000);
      });
      file = backupOf(heir);
    });
    return async () => {
      const client = await (await stage({ dataDir: await restored(await file), testControls: 'real' })).client();
      expect((await client.receive('jobs', JOBS.length)).map(textOf)).toEqual(JOBS);
    };
  },

  async 'a migration'({ heir, steps }) {
    const [source, all] = [await operatedStage(), numbered(2500)];
    const client = await source.client();
    await client.assertQueue('brought');
    await client.send('brought', all);
    for (const method of ['log', 'error'] as const) vi.spyOn(console, method).mockImplementation(() => {});
    const migrate = () =>
      runMigration({ from: source.url, fromApi: source.httpUrl, url: adminUrlOf(heir), quiet: true });
    const { store } = TargetQueue.prototype;
    let first: Promise<number>;
    await new Promise<void>((resolve) => {
      vi.spyOn(TargetQueue.prototype, 'store').mockImplementationOnce(async function (batch) {
        await store.call(this, batch);
        resolve();
        await once(steps, 'failure');
      });
      first = migrate();
    });
    return async () => {
      if ((await first) !== 0) expect(await migrate()).toBe(0);
      const later = await heir.client();
      expect([await client.depth('brought'), await later.depth('brought')]).toEqual([0, all.length]);
      expect((await later.receive('brought', all.length)).map(textOf)).toEqual(all);
    };
  },
};

test.each(FAILOVERS)(
  'an owner is %s (%s to %s), and nothing is lost',
  async (_, from, to, strike) => {
    const running = await cluster(from, to);
    const { owner, heir, proxy, steps, traffic } = running;
    const checks = new Map<string, () => Promise<unknown>>();
    for (const [name, start] of Object.entries(FEATURES)) checks.set(name, await start(running));

    steps.emit('traffic');
    await expect.poll(() => Math.min(...traffic.map(({ length }) => length)), { interval: 5 }).toBeGreaterThan(2);
    steps.emit('failure');
    strike(running);
    await expect.poll(heir.owned).toEqual(['/']);
    // What a cut-off owner sent meanwhile now reaches PostgreSQL.
    proxy.restore();

    for (const [name, check] of checks) await expect.soft(check(), name).resolves.not.toThrow();
    owner.child.kill('SIGTERM');
    expect((await owner.ended).lines.filter((line) => line.includes('Internal error'))).toEqual([]);
  },
  120_000,
);
