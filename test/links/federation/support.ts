import type { LaunchOptions } from '../../../src/server/launch.ts';
import { eventually, linkStage } from '../support.ts';

export const UPSTREAMS = '/parameters/federation-upstream/%2F';

/** A broker that can be an upstream or a downstream. Its federated exchanges and queues start with `fed`. */
export async function site(options: LaunchOptions = {}) {
  const broker = await linkStage(options);
  const links = () => broker.api('GET', '/federation-links');
  const statuses = async () => (await links()).map(({ status }) => status);
  const names = async (path: string) => (await broker.api('GET', path)).map(({ name }) => name);
  const setUpstream = (name: string, value: object) => broker.api('PUT', `${UPSTREAMS}/${name}`, { value });
  const setPolicy = (definition: object) =>
    broker.api('PUT', '/policies/%2F/federate', { pattern: '^fed', definition });
  return Object.assign(broker, {
    links,
    statuses,
    setUpstream,
    setPolicy,
    async federateFrom({ url }: { url: string }, settings: object = {}, name = 'up') {
      // No heartbeats: this broker's clock may leap, and the upstream's does not.
      await setUpstream(name, { uri: `${url}?heartbeat=0`, ...settings });
      await setPolicy({ 'federation-upstream-set': 'all' });
    },
    untilRunning: (count = 1) => eventually(statuses).toEqual(Array(count).fill('running')),
    /** Lets time pass until the links have these statuses, so that what waits is tried again. */
    untilInTime: (...wanted: string[]) => eventually(() => broker.advance(1000).then(statuses)).toEqual(wanted),
    /** What links have declared here. */
    async declared() {
      const all = [...(await names('/queues')), ...(await names('/exchanges'))];
      return all.filter((name) => name.startsWith('federation: '));
    },
    /** The keys that links have bound here. */
    async boundKeys(exchange = 'fed') {
      const bindings = await broker.api('GET', `/exchanges/%2F/${exchange}/bindings/source`);
      return bindings.flatMap((each) => (each.destination_type === 'exchange' ? each.routing_key : [])).sort();
    },
  });
}

export type Site = Awaited<ReturnType<typeof site>>;

/** A client, with the exchange `fed` and the queue `out` bound to it. */
export async function subscriber(broker: Site, ...keys: string[]) {
  const client = await broker.client();
  await client.assertExchange('fed', 'topic');
  await client.assertQueue('out');
  for (const key of keys) await client.bindQueue('out', 'fed', key);
  return client;
}

/** Each message has its key as its body. */
export async function publish(broker: Site, ...keys: string[]) {
  const client = await broker.client();
  for (const key of keys) client.publish('fed', key, Buffer.from(key), { persistent: true });
  await client.waitForConfirms();
  await client.disconnect();
}
