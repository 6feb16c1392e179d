// Does the same on both brokers, and compares what amq.rabbitmq.event and amq.rabbitmq.trace then carry.
import { isDeepStrictEqual } from 'node:util';
import { connect, type Message } from 'amqplib';
import { failed, type Outcome, passed } from '../report.ts';
import { onBoth, type Pair, type Side, sendExpectingSuccess } from './brokers.ts';

type Headers = Record<string, unknown>;

const LAST = 'the-last-one';
const RIGHTS = { configure: 'a', write: 'b', read: 'c' };
/** RabbitMQ clears a description that a request leaves out, and later parts compare it. */
const DESCRIBED = { description: 'Default virtual host' };
const POLICY = { pattern: '^z', definition: { 'max-length': 1 } };

const CHANGES: [line: string, body?: object][] = [
  ['PUT /vhosts/told', {}],
  ['PUT /vhosts/told', { description: 'new' }],
  ['PUT /users/told', { password: 'a', tags: 'management' }],
  ['PUT /users/told', { password: 'b', tags: 'monitoring' }],
  ['PUT /permissions/told/told', RIGHTS],
  ['PUT /topic-permissions/told/told', { exchange: 'amq.topic', write: 'b', read: 'c' }],
  ['DELETE /topic-permissions/told/told/amq.topic'],
  ['DELETE /permissions/told/told'],
  ...['policies', 'operator-policies'].flatMap((kind): [string, object?][] => [
    [`PUT /${kind}/told/cap`, POLICY],
    [`DELETE /${kind}/told/cap`],
  ]),
  ['PUT /vhost-limits/told/max-queues', { value: 5 }],
  ['PUT /global-parameters/told', { value: 5 }],
  ['DELETE /global-parameters/told'],
  ['PUT /vhosts/%2F', { ...DESCRIBED, tracing: true }],
];

/** RabbitMQ prints these as Erlang terms, or they differ from run to run. */
const NOT_COMPARED = new Set([
  ...['arguments', 'client_properties', 'user_provided_name', 'protocol', 'host', 'peer_host', 'error', 'pid'],
  ...['port', 'peer_port', 'timestamp_in_ms', 'connection', 'connection_name', 'channel'],
]);
/** These are named after ports. */
const NAMED_BY_PORTS = /^(connection|channel)\./;

async function actAndListen(side: Side): Promise<Message[]> {
  const listener = await connect(side.amqpUrl);
  const listening = await listener.createChannel();
  const { queue } = await listening.assertQueue('', { exclusive: true });
  await listening.bindQueue(queue, 'amq.rabbitmq.event', '#');
  for (const key of ['publish.told', 'deliver.told']) await listening.bindQueue(queue, 'amq.rabbitmq.trace', key);
  const heard: Message[] = [];
  const ended = new Promise((resolve) => {
    const hear = (message: Message | null) =>
      message?.properties.headers?.name === LAST ? resolve(undefined) : message && heard.push(message);
    void listening.consume(queue, hear, { noAck: true, consumerTag: 'listener' });
  });

  for (const [line, body] of CHANGES) await sendExpectingSuccess(side, line, body);
  await connect(side.amqpUrl.replace('guest:guest', 'told:wrong')).catch(() => {});
  await beAClient(side);
  await sendExpectingSuccess(side, 'PUT /vhosts/%2F', { ...DESCRIBED, tracing: false });
  for (const line of ['DELETE /users/told', 'DELETE /vhosts/told']) await sendExpectingSuccess(side, line);
  await listening.assertQueue(LAST, { exclusive: true });
  await ended;
  await listener.close();
  return heard.filter(({ properties }) => !Object.values(properties.headers ?? {}).includes(queue));
}

async function beAClient({ amqpUrl }: Side): Promise<void> {
  const connection = await connect(amqpUrl);
  const channel = await connection.createConfirmChannel();
  await channel.assertExchange('told', 'direct');
  await channel.assertQueue('told');
  await channel.bindQueue('told', 'told', 'key');
  channel.publish('told', 'key', Buffer.from('body'), { persistent: true, messageId: '1', headers: { n: 1 } });
  await channel.waitForConfirms();
  await new Promise((delivered) => channel.consume('told', delivered, { consumerTag: 'worker' }));
  await channel.cancel('worker');
  await channel.unbindQueue('told', 'told', 'key');
  await channel.deleteQueue('told');
  await channel.deleteExchange('told');
  await channel.close();
  await connection.close();
}

/** Whether the two have the same value in each header that both have. */
function agree(ours: Message, theirs: Message): boolean {
  const [own, other] = [ours, theirs].map(({ properties }) => properties.headers as Headers) as [Headers, Headers];
  const isCompared = (name: string): boolean =>
    // RabbitMQ says that it took a deleted vhost down by itself.
    !(ours.fields.routingKey === 'vhost.down' && name === 'user_who_performed_action') &&
    name in other &&
    !NOT_COMPARED.has(name) &&
    !(name === 'name' && NAMED_BY_PORTS.test(ours.fields.routingKey));
  const sameHeaders = Object.keys(own)
    .filter(isCompared)
    .every((name) => isDeepStrictEqual(own[name], other[name]));
  return (
    sameHeaders &&
    ours.content.equals(theirs.content) &&
    ours.properties.deliveryMode === theirs.properties.deliveryMode
  );
}

export async function* compareEvents(pair: Pair): AsyncGenerator<Outcome> {
  const [theirs, ours] = await onBoth(pair, actAndListen);
  const shown = (messages: Message[]): string =>
    messages.map((one) => JSON.stringify(one.properties.headers)).join('\n');
  for (const key of new Set([...theirs, ...ours].map(({ fields }) => fields.routingKey))) {
    const [other = [], own = []] = [theirs, ours].map((all) => all.filter(({ fields }) => fields.routingKey === key));
    // RabbitMQ has more of some kinds, as for a new vhost's built-in exchanges. One of each kind must agree.
    const isSame = own.some((message) => other.some((candidate) => agree(message, candidate)));
    yield isSame ? passed(key) : failed(key, `RabbitMQ:\n${shown(other)}\nLeveret:\n${shown(own)}`);
  }
}
