// What a client does with a login, and the answers that it gets, as text to compare.
import { type ChannelModel, type ConfirmChannel, connect } from 'amqplib';
import { messageOf } from '../report.ts';

export interface Broker {
  readonly amqpPort: number;
  readonly httpUrl: string;
}

export interface Login {
  readonly username: string;
  readonly password: string;
  readonly vhost?: string;
}

export type Step = (channel: ConfirmChannel, connection: ChannelModel) => Promise<unknown>;

export const declare =
  (queue: string): Step =>
  (channel) =>
    channel.assertQueue(queue, { exclusive: true });

export const publish =
  (exchange: string, key: string): Step =>
  (channel) => {
    channel.publish(exchange, key, Buffer.from('x'));
    return channel.waitForConfirms();
  };

export const updateSecret =
  (secret: string): Step =>
  (_, connection) =>
    connection.updateSecret(Buffer.from(secret), 'renewal');

/** Names that begin with `owner` and names that do not, in each kind of operation. */
export const usualSteps = (owner: string): Step[] => [
  declare(`${owner}.jobs`),
  declare('other'),
  declare(''),
  (channel) => channel.assertQueue(`${owner}.late`, { exclusive: true, deadLetterExchange: 'other' }),
  (channel) => channel.bindQueue(`${owner}.jobs`, 'amq.topic', `${owner}.#`),
  (channel) => channel.bindQueue(`${owner}.jobs`, 'amq.topic', '#'),
  publish('', `${owner}.jobs`),
  publish('amq.topic', `${owner}.made`),
  publish('amq.topic', 'other.made'),
  (channel) => channel.get(`${owner}.jobs`),
  (channel) => channel.consume(`${owner}.jobs`, () => {}),
  (channel) => channel.deleteQueue(`${owner}.jobs`),
  (channel) => channel.deleteQueue('other'),
  (channel) => channel.deleteQueue(`${owner}.late`),
];

/** RabbitMQ adds a failed back end's error to a refusal, which Leveret keeps for its log. */
const refusalOf = (error: unknown): string =>
  messageOf(error)
    .replace(/amq\.gen-[\w-]+/, 'amq.gen-*')
    .replace(/, backend \w+ returned an error.*/s, '"');

/** Each step has a channel of its own. */
export async function visit({ amqpPort }: Broker, login: Login, steps: Step[]): Promise<string[]> {
  const address = { hostname: '127.0.0.1', port: amqpPort, ...login };
  const connection = await connect(address, { timeout: 60_000 }).catch(refusalOf);
  if (typeof connection === 'string') return [connection];
  const answers: string[] = [];
  let [closing, isClosed]: [unknown, boolean] = [undefined, false];
  connection.on('error', (error) => {
    [closing, isClosed] = [error, true];
  });
  for (const step of steps) {
    if (isClosed) break;
    const channel = await connection.createConfirmChannel();
    const ended = new Promise((_, reject) => {
      channel.on('error', reject).on('close', () => setImmediate(() => reject(closing)));
    });
    answers.push(await Promise.race([ended, step(channel, connection)]).then(() => 'ok', refusalOf));
  }
  if (!isClosed) await connection.close();
  return answers;
}

export const basic = ({ username, password }: Login): string =>
  `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;

/** The statuses of some requests, with who the user is and which vhosts it sees. */
export async function visitApi({ httpUrl }: Broker, authorization: string, owner: string): Promise<string[]> {
  const message = { routing_key: `${owner}.made`, properties: {}, payload: 'x', payload_encoding: 'string' };
  const requests: [string, string, object?][] = [
    ['GET', '/whoami'],
    ['GET', '/vhosts'],
    ['GET', '/users'],
    ['GET', '/queues/shop'],
    ['PUT', `/queues/%2F/${owner}.api`, { durable: true }],
    ['PUT', '/queues/%2F/other.api', { durable: true }],
    ['POST', '/exchanges/%2F/amq.topic/publish', message],
    ['DELETE', `/queues/%2F/${owner}.api`],
  ];
  const answers: string[] = [];
  for (const [method, path, body] of requests) {
    const headers = { authorization, 'content-type': 'application/json' };
    const signal = AbortSignal.timeout(60_000);
    const response = await fetch(`${httpUrl}/api${path}`, { method, headers, body: JSON.stringify(body), signal });
    const text = await response.text();
    const shown: { name: string; tags?: string[] }[] = response.ok && method === 'GET' ? [JSON.parse(text)].flat() : [];
    const names = shown.map(({ name, tags = [] }) => [name, ...tags.toSorted()].join(' ')).sort();
    answers.push(`${method} ${path}: ${response.status} ${names}`);
  }
  return answers;
}
