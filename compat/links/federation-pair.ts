// Two vhosts that a scenario federates, each on either broker, and what the scenario has seen of them.
import { isDeepStrictEqual } from 'node:util';
import type { Message } from 'amqplib';
import { until } from '../cluster/until.ts';
import type { Client, Node } from './nodes.ts';

const TIMEOUT_MS = 20_000;
/** What a Leveret without a cluster name calls itself. */
const OWN_NAME = /leveret-[\w-]{12}/g;

let vhostCount = 0;

export class Side {
  private constructor(
    readonly node: Node,
    readonly vhost: string,
    readonly client: Client,
    private readonly clusterName: string,
  ) {}

  static async on(node: Node): Promise<Side> {
    const vhost = `federation-${++vhostCount}-`;
    await node.api('PUT', `/vhosts/${vhost}`);
    return new Side(node, vhost, await node.client(vhost), (await node.api('GET', '/cluster-name')).name);
  }

  get uri(): string {
    return this.node.uri(this.vhost);
  }

  api(method: string, path: string, body?: object) {
    return this.node.api(method, path.replace('VHOST', this.vhost), body);
  }

  until(what: string, isSo: () => unknown) {
    return until(`${what} on ${this.node.product}`, async () => Boolean(await isSo()), TIMEOUT_MS);
  }

  async federateFrom(upstream: Side, settings: object = {}) {
    await this.api('PUT', '/parameters/federation-upstream/VHOST/u', { value: { uri: upstream.uri, ...settings } });
    await this.setPolicy({ 'federation-upstream-set': 'all' });
    await this.links('running');
  }

  setPolicy(definition: object) {
    return this.api('PUT', '/policies/VHOST/p', { pattern: '^fed', definition });
  }

  /** Resolves with the links, once they have these statuses. */
  async links(...statuses: string[]) {
    let links: Record<string, string>[] = [];
    await this.until(`the links are ${statuses}`, async () => {
      links = await this.api('GET', '/federation-links/VHOST');
      return isDeepStrictEqual(links.map(({ status }) => status).sort(), statuses);
    });
    return links;
  }

  /** Binds the queue `out` to the topic exchange `fed`. */
  async subscribe(...keys: string[]) {
    await this.client.assertExchange('fed', 'topic');
    await this.client.assertQueue('out');
    for (const key of keys) await this.client.bindQueue('out', 'fed', key);
  }

  untilLinksBind(...keys: string[]) {
    return this.until(`links have bound ${keys}`, async () => {
      const bindings = await this.api('GET', '/bindings/VHOST');
      const bound = bindings.flatMap((each) => (each.destination_type === 'exchange' ? each.routing_key : []));
      return isDeepStrictEqual([...new Set(bound)].sort(), keys);
    });
  }

  /** Without its names, which differ from run to run. */
  anonymised(json: string, role: string, hidesClusterName: boolean): string {
    const text = json.replaceAll(`:${this.node.port}/${this.vhost}`, `:PORT/${role}`).replaceAll(this.vhost, role);
    if (!hidesClusterName) return text;
    return text.replaceAll(this.clusterName, 'BROKER').replaceAll(OWN_NAME, 'BROKER');
  }

  async close() {
    await this.client.disconnect();
    await this.node.request('DELETE', `/policies/${this.vhost}/p`);
    await this.api('DELETE', '/vhosts/VHOST');
  }
}

export class Pair {
  private readonly seen: unknown[] = [];

  private constructor(
    readonly up: Side,
    readonly down: Side,
  ) {}

  /** Resolves with what the scenario has noted. */
  static async run(upstream: Node, downstream: Node, scenario: (pair: Pair) => Promise<void>): Promise<unknown[]> {
    const pair = new Pair(await Side.on(upstream), await Side.on(downstream));
    try {
      await scenario(pair);
      return pair.seen;
    } finally {
      await pair.down.close();
      await pair.up.close();
    }
  }

  /** `named` are the sides whose cluster names the value may have. Another's name would show as a difference. */
  note(value: unknown, ...named: Side[]) {
    const { up, down } = this;
    const json = up.anonymised(JSON.stringify(value), 'UP', named.includes(up));
    this.seen.push(JSON.parse(down.anonymised(json, 'DOWN', named.includes(down))));
  }

  async noteAnswer(method: string, path: string, body?: object) {
    const { node, vhost } = this.down;
    this.note([method, path, await node.request(method, path.replace('VHOST', vhost), body)]);
  }

  /** Errors are in Erlang's words on RabbitMQ, and `local_channel` describes an Erlang process. */
  async noteLinks(...statuses: string[]) {
    const links = await this.down.links(...statuses);
    const keyOf = (link: Record<string, string>) => `${link.type} ${link.upstream} ${link.upstream_exchange}`;
    for (const link of links.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1))) {
      const { node, id, timestamp, error, local_connection, local_channel, ...rest } = link;
      const forms = [/^[\da-f]{8}$/.test(id), /^\d{4}-\d\d-\d\d \d\d?:\d\d:\d\d$/.test(timestamp)];
      this.note({ ...rest, forms, types: [node, error, local_connection].map((value) => typeof value) });
    }
  }

  /** All that the upstream's vhost has, but for its built-in exchanges. */
  async noteUpstreamObjects() {
    const listed = async (kind: string, columns: string) => {
      const rows = await this.up.api('GET', `/${kind}/VHOST?columns=${columns}`);
      const keyOf = ({ name, source, routing_key }: Record<string, string>) => `${name} ${source} ${routing_key}`;
      return rows.filter(({ name }) => !name?.startsWith('amq.')).sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
    };
    this.note(await listed('queues', 'name,type,durable,auto_delete,exclusive,arguments'), this.down);
    this.note(await listed('exchanges', 'name,type,durable,auto_delete,internal,arguments'), this.down);
    this.note(await listed('bindings', 'source,destination,destination_type,routing_key,arguments'), this.down);
  }

  /** Consumes until so many have come. */
  async noteMessages(side: Side, queue: string, count: number, named = [side === this.up ? this.down : this.up]) {
    const messages: Message[] = [];
    const { consumerTag } = await side.client.consume(queue, (got) => got && messages.push(got), { noAck: true });
    await side.until(`${count} messages have come`, () => messages.length >= count);
    await side.client.cancel(consumerTag);
    for (const { fields, properties, content } of messages)
      this.note([fields.exchange, fields.routingKey, properties, content.toString()], ...named);
  }
}
