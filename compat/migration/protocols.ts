// Messages of each protocol, and what each protocol's consumer sees of them before and after a migration.
import { once } from 'node:events';
import { connect, type Options } from 'amqplib';
import { connectAsync, type IClientPublishOptions } from 'mqtt';
import rhea, { type Message } from 'rhea';

export interface Broker {
  readonly port: number;
  readonly vhost: string;
}

const { types, message: sections } = rhea;
const BYTES = Buffer.of(0, 255, 10);
/** The map `{ x-sum: 3 }`. rhea itself would put a footer before the body. */
const FOOTER = Buffer.from('005378c10a02a305782d73756d5203', 'hex');

const BY_AMQP10: Message[] = [
  { body: sections.data_section(BYTES), durable: true, subject: 'first' },
  { body: sections.data_section(BYTES), durable: true, subject: 'second', priority: 3 },
  { body: { order: 7, lines: ['a', 'b'] }, durable: true },
  { body: sections.sequence_section([1, 'two']) },
  { body: sections.data_sections([BYTES, BYTES]) },
  { body: sections.data_section(Buffer.alloc(300_000, 1)), message_id: 7, correlation_id: types.wrap_binary(BYTES) },
  {
    body: 'all fields',
    message_id: types.wrap_uuid(Buffer.alloc(16, 1)),
    to: '/queues/elsewhere',
    reply_to: '/exchanges/amq.topic/replies',
    content_type: 'text/plain',
    absolute_expiry_time: new Date(4_000_000_000_123),
    creation_time: new Date(1_700_000_000_123),
    group_id: 'group',
    group_sequence: 5,
    reply_to_group_id: 'others',
    message_annotations: { 'x-kind': types.wrap_symbol('symbol'), 'x-at': new Date(1234) },
    application_properties: { 'x-own': 1, big: types.wrap_ulong(9), at: new Date(1234) },
  } as Message,
];

const HEADERS = {
  ...{ none: null, real: 0.5, bytes: BYTES, CC: ['nowhere'], 'x-list': [1, { a: 'b' }], 'x-text': 'ü' },
  ...{ long: 'l'.repeat(300), longer: 'l'.repeat(5000), at: { '!': 'timestamp', value: 5 } },
};

const BY_AMQP091: Options.Publish[] = [
  {},
  { headers: HEADERS, messageId: 'ü', correlationId: 'c', userId: 'guest', timestamp: 5, contentEncoding: 'gzip' },
  { persistent: true, type: 'order', replyTo: 'replies', appId: 'shop', headers: { nested: { a: [1] }, 'x-own': 1 } },
];

const COUNT = BY_AMQP10.length + BY_AMQP091.length;

const urlOf = ({ port, vhost }: Broker) => `amqp://127.0.0.1:${port}/${encodeURIComponent(vhost)}`;

export function rheaOf({ port, vhost }: Broker) {
  const login = { username: 'guest', password: 'guest', hostname: `vhost:${vhost}` };
  return rhea.create_container().connect({ host: '127.0.0.1', port, reconnect: false, ...login });
}

/** The queues get the same messages, by a fanout exchange. */
async function fillMixed(broker: Broker, queues: string[], type: string): Promise<void> {
  const connection = await connect(urlOf(broker));
  const channel = await connection.createConfirmChannel();
  await channel.assertExchange(type, 'fanout');
  for (const queue of queues) {
    await channel.assertQueue(queue, { arguments: { 'x-queue-type': type } });
    await channel.bindQueue(queue, type, '');
  }
  const client = rheaOf(broker);
  const sender = client.open_sender(`/exchanges/${type}/key`);
  await once(sender, 'sendable');
  for (const message of BY_AMQP10) {
    sender.send(Buffer.concat([sections.encode(message), ...(message.subject ? [] : [FOOTER])]), undefined, 0);
    await once(sender, 'accepted');
  }
  client.close();
  for (const options of BY_AMQP091) channel.publish(type, 'key', BYTES, options);
  await channel.waitForConfirms();
  await connection.close();
}

/** Leaves out the fields that tell of deliveries, and `durable`, since a migration stores transient messages too. */
async function seenByAmqp10(broker: Broker, queue: string, count: number): Promise<object[]> {
  const client = rheaOf(broker);
  const filter = { from: types.wrap_described('first', 'rabbitmq:stream-offset-spec') };
  const receiver = client.open_receiver({ source: { address: `/queues/${queue}`, filter } });
  const seen: object[] = [];
  await new Promise<void>((resolve) =>
    receiver.on('message', ({ message: { first_acquirer, delivery_count, durable, ...message } }) => {
      if (seen.push(JSON.parse(JSON.stringify(message))) === count) resolve();
    }),
  );
  client.close();
  await once(client, 'connection_close');
  return seen;
}

async function seenByAmqp091(broker: Broker, queue: string, count: number): Promise<object[]> {
  const connection = await connect(urlOf(broker));
  const channel = await connection.createChannel();
  const seen: object[] = [];
  await channel.prefetch(count);
  await new Promise<void>((resolve) => {
    const given = queue.startsWith('stream') ? { 'x-stream-offset': 'first' } : {};
    void channel.consume(
      queue,
      (message) => {
        const { fields, properties, content } = message as NonNullable<typeof message>;
        // A quorum queue adds a table of headers to count a delivery, and that table stays.
        const present = Object.entries(properties).filter(([, value]) => value !== undefined);
        const view = { headers: {}, deliveryMode: 1, ...Object.fromEntries(present), key: fields.routingKey, content };
        if (seen.push(view) === count) resolve();
      },
      { arguments: given },
    );
  });
  channel.ackAll();
  await channel.close();
  await connection.close();
  return seen;
}

const BY_MQTT5: IClientPublishOptions = {
  qos: 1,
  retain: true,
  properties: {
    payloadFormatIndicator: true,
    messageExpiryInterval: 3600,
    contentType: 'text/plain',
    responseTopic: 'replies/1',
    correlationData: BYTES,
    userProperties: { z: ['1', '2'], a: '3', 'x-own': '4' },
  },
};

function mqttOf({ port, vhost }: Broker, clientId: string) {
  const session = { clientId, clean: false, properties: { sessionExpiryInterval: 3600 } };
  const login = { username: `${vhost}:guest`, password: 'guest' };
  return { host: '127.0.0.1', port, protocolVersion: 5 as const, ...session, ...login };
}

/** Leaves one message of MQTT 5 waiting in the client's session, and in each queue that is bound to `news`. */
export async function fillSession(broker: Broker, clientId: string): Promise<void> {
  const client = await connectAsync(mqttOf(broker, clientId));
  await client.subscribeAsync('news', { qos: 1, rap: true });
  await client.endAsync();
  const publisher = await connectAsync({ ...mqttOf(broker, 'publisher'), clean: true });
  await publisher.publishAsync('news', 'hello', BY_MQTT5);
  await publisher.endAsync();
}

/** Fills queues of one type with the same messages. The function that it resolves with reads Leveret's after the migration. */
export async function prepareComparison(source: Broker, type: string) {
  const nameOf = (use: string) => `${type}-${use}`;
  await fillMixed(source, ['before-10', 'before-091', 'after-10', 'after-091'].map(nameOf), type);
  const seenAt = async (broker: Broker, when: string) => ({
    amqp10: await seenByAmqp10(broker, nameOf(`${when}-10`), COUNT),
    amqp091: await seenByAmqp091(broker, nameOf(`${when}-091`), COUNT),
  });
  const before = await seenAt(source, 'before');
  return async (target: Broker) => ({ before, after: await seenAt(target, 'after') });
}
