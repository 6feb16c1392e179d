// Each scenario runs twice with RabbitMQ at the far end: once with the shovel on RabbitMQ, and once on Leveret.
import { deepStrictEqual } from 'node:assert';
import type { Options } from 'amqplib';
import { until } from '../cluster/until.ts';
import { check, type Outcome } from '../report.ts';
import type { Client, Node, Nodes } from './nodes.ts';

const TIMEOUT_MS = 20_000;
const RICH: Options.Publish = {
  persistent: true,
  contentType: 'text/plain',
  contentEncoding: 'identity',
  priority: 3,
  correlationId: 'c',
  replyTo: 'r',
  expiration: '600000',
  messageId: 'm',
  timestamp: 1_700_000_000,
  type: 't',
  userId: 'guest',
  appId: 'a',
  headers: { text: 'é', number: 7, nested: { list: [1, 'two', true] }, bytes: Buffer.from([0, 255]) },
};

/** One run of a scenario. `near` is a vhost on the shovel's broker, and `far` one on RabbitMQ. */
class Run {
  readonly seen: unknown[] = [];

  private constructor(
    readonly host: Node,
    private readonly vhost: string,
    readonly near: Client,
    readonly far: Client,
    readonly local: string,
    readonly remote: string,
  ) {}

  static async of(host: Node, rabbitmq: Node, scenario: (run: Run) => Promise<void>): Promise<unknown> {
    const [near, far] = ['shovel-near', 'shovel-far'];
    await Promise.all([host.api('PUT', `/vhosts/${near}`), rabbitmq.api('PUT', `/vhosts/${far}`)]);
    const run = new Run(
      host,
      near,
      await host.client(near),
      await rabbitmq.client(far),
      `amqp:///${near}`,
      rabbitmq.uri(far),
    );
    try {
      await scenario(run);
      const { name } = await host.api('GET', '/cluster-name');
      return JSON.parse(JSON.stringify(run.seen).replaceAll(name, 'CLUSTER'));
    } finally {
      await Promise.all([run.near.disconnect(), run.far.disconnect()]);
      await host.request('DELETE', `/parameters/shovel/${near}/s`);
      await Promise.all([host.api('DELETE', `/vhosts/${near}`), rabbitmq.api('DELETE', `/vhosts/${far}`)]);
    }
  }

  /** Notes the answer. */
  async request(method: string, path: string, body?: object) {
    const answer = await this.host.request(method, path.replace('VHOST', this.vhost), body);
    this.seen.push([method, path, answer]);
  }

  put(value: object) {
    return this.request('PUT', '/parameters/shovel/VHOST/s', { value });
  }

  async start(value: object) {
    await this.put(value);
    await this.noteStatus(({ state }) => state === 'running');
  }

  push(more: object = {}) {
    return { 'src-uri': this.local, 'src-queue': 'in', 'dest-uri': this.remote, 'dest-queue': 'out', ...more };
  }

  pull(more: object = {}) {
    return this.push({ 'src-uri': this.remote, 'dest-uri': this.local, ...more });
  }

  /** A reason is in Erlang's words on RabbitMQ, so only its presence is compared. */
  async noteStatus(isAwaited: (status: Record<string, unknown>) => boolean) {
    let status: Record<string, unknown> | undefined;
    const isThere = async () => {
      [status] = await this.host.api('GET', `/shovels/${this.vhost}`);
      return status && isAwaited(status);
    };
    await until(`the status is as awaited on ${this.host.product}`, isThere, TIMEOUT_MS);
    const { node, timestamp, reason, ...rest } = status ?? {};
    const hasTime = /^\d{4}-\d\d-\d\d \d\d?:\d\d:\d\d$/.test(String(timestamp));
    this.seen.push({ ...rest, node: typeof node, hasTime, reason: typeof reason });
  }

  async untilDeleted() {
    const isGone = async () => (await this.host.request('GET', `/parameters/shovel/${this.vhost}/s`)).status === 404;
    await until(`the shovel is deleted on ${this.host.product}`, isGone, TIMEOUT_MS);
  }

  /** Waits until the queue has so many messages ready, and notes them. */
  async noteMessages(client: Client, queue: string, count: number, { comparesKey = true } = {}) {
    const hasAll = async () => (await client.checkQueue(queue)).messageCount >= count;
    await until(`${queue} has ${count} messages, with the shovel on ${this.host.product}`, hasAll, TIMEOUT_MS);
    for (let got = await client.get(queue, { noAck: true }); got; got = await client.get(queue, { noAck: true })) {
      const { headers, ...properties } = got.properties;
      for (const [name, time] of Object.entries(headers ?? {})) {
        if (headers && name.endsWith('shovelled-timestamp')) headers[name] = `${String(time).length} digits`;
      }
      const { exchange, routingKey } = got.fields;
      this.seen.push({
        exchange,
        key: comparesKey && routingKey,
        properties,
        headers,
        body: got.content.toString('base64'),
      });
    }
  }
}

async function fill(client: Client, queue: string, count: number, options: Options.Publish = {}) {
  await client.assertQueue(queue);
  for (let index = 0; index < count; index++) client.sendToQueue(queue, Buffer.from(`${index}`), options);
  await client.waitForConfirms();
}

async function subscribe(client: Client, queue: string, exchange: string, pattern: string) {
  await client.assertQueue(queue);
  await client.bindQueue(queue, exchange, pattern);
}

const inAckMode = (mode: string) => async (run: Run) => {
  await run.start(run.pull({ 'ack-mode': mode, 'src-prefetch-count': 2 }));
  await fill(run.far, 'in', 5);
  await run.noteMessages(run.near, 'out', 5);
  await run.noteStatus(({ forwarded }) => forwarded === 5);
};

const SCENARIOS: Record<string, (run: Run) => Promise<void>> = {
  async 'pushing keeps every property, and empty and large bodies'(run) {
    await run.start(run.push());
    for (const bytes of [0, 10, 300_000]) run.near.sendToQueue('in', Buffer.alloc(bytes, 'xyz'), RICH);
    await run.noteMessages(run.far, 'out', 3);
    await run.noteStatus(({ forwarded }) => forwarded === 3);
  },
  async 'pulling with forward headers, a timestamp and set properties'(run) {
    const properties = { app_id: 'moved', delivery_mode: 1, timestamp: 5 };
    const headers = { 'dest-add-forward-headers': true, 'dest-add-timestamp-header': true };
    await run.start(
      run.pull({ ...headers, 'dest-publish-properties': properties, 'src-uri': [`${run.remote}?heartbeat=5`] }),
    );
    await fill(run.far, 'in', 1, RICH);
    await fill(run.far, 'in', 1, { headers: { 'x-shovelled': [{ 'shovel-name': 'earlier' }] } });
    await fill(run.far, 'in', 1, { headers: { 'x-shovelled': 'not a list' } });
    await run.noteMessages(run.near, 'out', 3);
  },
  async 'from an exchange to an exchange, with the old names'(run) {
    await subscribe(run.near, 'out', 'amq.direct', 'new');
    const from = { 'src-uri': run.remote, 'src-exchange': 'amq.topic', 'src-exchange-key': 'a.#' };
    const to = { 'dest-uri': run.local, 'dest-exchange': 'amq.direct', 'dest-exchange-key': 'new' };
    await run.start({
      ...from,
      ...to,
      'add-forward-headers': true,
      'publish-properties': { type: 'old' },
      'prefetch-count': 1,
    });
    for (const key of ['a.1', 'b.1', 'a.2']) run.far.publish('amq.topic', key, Buffer.from(key));
    await run.noteMessages(run.near, 'out', 2);
  },
  async 'without a destination, a message keeps its exchange and key'(run) {
    await subscribe(run.near, 'in', 'amq.topic', '#');
    await subscribe(run.far, 'out', 'amq.topic', 'a.*');
    await run.start(run.push({ 'dest-queue': undefined, 'dest-add-forward-headers': true }));
    run.near.publish('amq.topic', 'a.b', Buffer.from('kept'));
    await run.noteMessages(run.far, 'out', 1);
  },
  'on-publish': inAckMode('on-publish'),
  'no-ack': inAckMode('no-ack'),
  async 'it deletes itself after a count'(run) {
    await fill(run.far, 'in', 5);
    await run.start(run.pull({ 'src-delete-after': 7 }));
    await run.noteStatus(({ forwarded }) => forwarded === 5);
    await fill(run.far, 'in', 4);
    await run.untilDeleted();
    await run.noteMessages(run.near, 'out', 7);
    await run.noteMessages(run.far, 'in', 2);
  },
  async "it deletes itself after the queue's length"(run) {
    await fill(run.near, 'in', 3);
    await run.put(run.push({ 'delete-after': 'queue-length' }));
    await run.untilDeleted();
    await run.noteMessages(run.far, 'out', 3);
  },
  async 'queues are declared with their arguments, and one that exists is used as it is'(run) {
    await run.near.assertQueue('in', { maxLength: 9 });
    await run.start(
      run.push({ 'src-queue-args': { 'x-max-length': 1 }, 'dest-queue-args': { 'x-queue-type': 'quorum' } }),
    );
    await run.near.assertQueue('in', { maxLength: 9 });
    await run.far.assertQueue('out', { arguments: { 'x-queue-type': 'quorum' } });
  },
  async 'a stream is read from the offset in the consumer arguments'(run) {
    await run.far.assertQueue('in', { arguments: { 'x-queue-type': 'stream' } });
    for (const body of 'abc') run.far.sendToQueue('in', Buffer.from(body));
    await run.far.waitForConfirms();
    await run.put(run.pull({ 'src-consumer-args': { 'x-stream-offset': 1 } }));
    await run.noteStatus(({ forwarded }) => forwarded === 2);
    await run.noteMessages(run.near, 'out', 2);
  },
  async 'the protocol local'(run) {
    const headers = { 'dest-add-forward-headers': true, 'dest-add-timestamp-header': true };
    await run.start(run.push({ 'src-protocol': 'local', 'dest-protocol': 'local', 'dest-uri': run.local, ...headers }));
    await fill(run.near, 'in', 1, { headers: { own: 1 } });
    // RabbitMQ puts such a message into the queue without routing it, so it keeps its old key.
    await run.noteMessages(run.near, 'out', 1, { comparesKey: false });
  },
  async 'a wrong password, and a predeclared queue that comes late'(run) {
    await run.put(run.pull({ 'src-uri': run.remote.replace(':guest@', ':wrong@') }));
    await run.noteStatus(({ state }) => state === 'terminated');
    await run.request('DELETE', '/parameters/shovel/VHOST/s');
    await run.put(run.pull({ 'src-predeclared': true, 'reconnect-delay': 1 }));
    await run.noteStatus(({ state }) => state === 'terminated');
    await fill(run.far, 'in', 1);
    await run.noteMessages(run.near, 'out', 1);
  },
  async 'the routes'(run) {
    await run.start(run.push());
    await run.put(run.push());
    for (const path of ['/parameters/shovel/VHOST', '/parameters/shovel/VHOST/s', '/shovels/vhost/VHOST/s'])
      await run.request('GET', path);
    await run.noteStatus(({ state }) => state === 'running');
    for (const path of ['/shovels/vhost/VHOST/s/restart', '/shovels/vhost/VHOST/none/restart'])
      await run.request('DELETE', path);
    await run.noteStatus(({ state }) => state === 'running');
    await run.request('DELETE', '/shovels/vhost/VHOST/s');
    for (const path of ['/shovels/vhost/VHOST/s', '/parameters/shovel/VHOST/s', '/shovels/none'])
      await run.request('GET', path);
    await run.request('DELETE', '/parameters/shovel/VHOST/s');
    await run.request('PUT', '/parameters/none/VHOST/s', { value: {} });
  },
  async 'invalid values'(run) {
    await run.put({});
    for (const fault of [
      { 'src-exchange': 'x', 'dest-exchange': 'y' },
      { other: 1 },
      { 'ack-mode': 'never' },
      { 'ack-mode': 'no-ack', 'src-delete-after': 3 },
      { 'src-delete-after': -1 },
      { 'src-queue': 5 },
      { 'src-prefetch-count': '5' },
      { 'reconnect-delay': 'soon' },
      { 'dest-add-forward-headers': 'true' },
      { 'dest-publish-properties': { other: 1, priority: 'high' } },
      { 'src-uri': 'amqp:///none' },
    ])
      await run.put(run.push(fault));
  },
};

export async function* shovelScenarios({ leveret, rabbitmq }: Nodes): AsyncIterable<Outcome> {
  for (const [name, scenario] of Object.entries(SCENARIOS)) {
    yield check(`shovel: ${name}`, async () => {
      const expected = await Run.of(rabbitmq, rabbitmq, scenario);
      deepStrictEqual(await Run.of(leveret, rabbitmq, scenario), expected);
    });
  }
}
