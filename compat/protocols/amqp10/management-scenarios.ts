import { amqp, type Value } from '../../../src/message/amqp10/value.ts';
import { scenario } from '../../scenarios/harness/scenario.ts';
import { amqp10 } from './actor.ts';
import { int, long, make, type Plain, type PlainFields, symbolMap } from './wire.ts';

const UUID: Value = { type: 'uuid', value: Buffer.alloc(16, 7) };
const FIRST = { 'rcv-settle-mode': amqp.ubyte(0) };
const PAIRED = { properties: symbolMap({ paired: true }) };

const management = (kind: 'source' | 'target', expiry: string, others = {}) =>
  make(kind, { address: '/management', 'expiry-policy': amqp.symbol(expiry), ...others });
const DEFAULTS = { timeout: 0, dynamic: false };

interface Client {
  /** What its links to `/management` have beyond the least. */
  sender: PlainFields;
  receiver: PlainFields;
  requestId: Plain;
  /** The type that its language gives a number among a queue's arguments. */
  number(value: number): Plain;
  /** What its links to queues have beyond the least. */
  links: PlainFields;
  /** Whether it accepts the responses, though they come settled. */
  accepts: boolean;
}

const NAMED = { ...FIRST, name: 'management-link-pair' };
const LIKE_DOTNET = {
  source: management('source', 'LINK_DETACH', DEFAULTS),
  target: management('target', 'SESSION_END', DEFAULTS),
};
const LIKE_JAVASCRIPT = { ...LIKE_DOTNET, target: management('target', 'LINK_DETACH', DEFAULTS) };

/** How RabbitMQ's own clients attach and ask, going by their source. */
const CLIENTS: Record<string, Client> = {
  Java: { sender: NAMED, receiver: NAMED, requestId: UUID, number: long, links: FIRST, accepts: false },
  '.NET': {
    sender: { ...NAMED, ...LIKE_DOTNET },
    receiver: { ...NAMED, ...LIKE_DOTNET },
    requestId: 'guid',
    number: long,
    links: FIRST,
    accepts: true,
  },
  Go: {
    sender: { ...NAMED, source: management('source', 'link-detach') },
    receiver: { ...NAMED, target: management('target', 'link-detach') },
    requestId: 'uuid',
    number: long,
    links: { ...FIRST, ...PAIRED },
    accepts: true,
  },
  Python: {
    sender: { ...FIRST, name: 'container-/management' },
    receiver: { ...FIRST, name: 'container-/management' },
    requestId: 'uuid',
    number: long,
    links: { ...FIRST, ...PAIRED },
    accepts: false,
  },
  JavaScript: {
    sender: { ...NAMED, ...LIKE_JAVASCRIPT },
    receiver: { ...NAMED, ...LIKE_JAVASCRIPT },
    requestId: 'uuid',
    number: (value) => value,
    links: FIRST,
    accepts: false,
  },
};

const ofEachClient = Object.entries(CLIENTS).map(
  ([language, { sender, receiver, requestId, number, links, accepts }]) =>
    scenario(`what RabbitMQ's client for ${language} sends`, ({ join }) => {
      const actor = join(amqp10)
        .connect({ 'idle-time-out': 600_000, properties: symbolMap({ connection_name: 'app' }) })
        .management(sender, receiver);
      const request = (method: string, path: string, body?: Plain) => actor.request(method, path, body, requestId);
      const unsettled = { ...links, 'snd-settle-mode': amqp.ubyte(0) };
      request('PUT', '/exchanges/x', { type: 'topic', durable: true, auto_delete: false, arguments: {} });
      if (accepts) actor.settle(0, 'accepted');
      const limits = { 'x-queue-type': 'quorum', 'x-max-length': number(10) };
      request('PUT', '/queues/my%20q', { durable: true, auto_delete: false, exclusive: false, arguments: limits });
      request('POST', '/bindings', { source: 'x', destination_queue: 'my q', binding_key: 'a.#', arguments: {} });
      actor.sender(0, '/exchanges/x/a.b', unsettled).send(0, { header: { durable: true }, data: ['hello'] });
      actor.consume(1, '/queues/my%20q', 100, unsettled).settle(3, 'accepted').detach(1).detach(0);
      request('DELETE', '/bindings/src=x;dstq=my%20q;key=a.%23;args=');
      request('DELETE', '/queues/my%20q');
      request('DELETE', '/exchanges/x').frame('close');
    }),
);

export const managementScenarios = [
  scenario('queues are declared, described, purged and deleted', ({ client, join }) => {
    const actor = join(amqp10)
      .connect()
      .request('GET', '/queues/q')
      .request('PUT', '/queues/q', {})
      .request('PUT', '/queues/q', {});
    client.confirms().fill('q', '1', '2');
    actor
      .request('GET', '/queues/q')
      .request('DELETE', '/queues/q/messages')
      .request('PUT', '/queues/q', { durable: false });
    actor.request('DELETE', '/queues/q').request('DELETE', '/queues/q').request('DELETE', '/queues/q/messages');
    actor.request('PUT', '/queues/mine', { exclusive: true, auto_delete: true, durable: false });
    actor
      .request('PUT', '/queues/s', { arguments: { 'x-queue-type': 'stream' } })
      .request('DELETE', '/queues/s/messages');
  }),

  scenario('declarations of queues that are refused', ({ client, join }) => {
    client.queue('theirs', { exclusive: true });
    const actor = join(amqp10).connect();
    for (const name of ['', 'amq.q', 'a%0Ab', 'theirs']) actor.request('PUT', `/queues/${name}`, {});
    actor
      .request('PUT', '/queues/q', { colour: 'red' })
      .request('PUT', '/queues/q', { arguments: { 'x-max-length': int(-1) } });
    actor
      .request('GET', '/queues/theirs')
      .request('DELETE', '/queues/theirs')
      .request('DELETE', '/queues/theirs/messages');
  }),

  scenario('exchanges are declared and deleted', ({ client, join }) => {
    const actor = join(amqp10)
      .connect()
      .request('PUT', '/exchanges/x', {})
      .request('PUT', '/exchanges/x', { type: 'fanout' });
    client.exchange('x', 'direct', { durable: true });
    actor
      .request('PUT', '/exchanges/y', { type: 'x-none' })
      .request('PUT', '/exchanges/amq.new', {})
      .request('PUT', '/exchanges/amq.direct', {});
    for (const name of ['x', 'x', 'amq.direct', '']) actor.request('DELETE', `/exchanges/${name}`);
  }),

  scenario('bindings are made, listed and removed', ({ client, join }) => {
    client.queue('q');
    const binding = { source: 'amq.headers', destination_queue: 'q', binding_key: 'a b', arguments: { size: int(1) } };
    const list = '/bindings?src=amq.headers&dstq=q&key=a+b';
    const actor = join(amqp10).connect().request('POST', '/bindings', binding).request('GET', list);
    actor.request('DELETE', '/bindings/src=amq.headers;dstq=q;key=a%20b;args=').request('GET', list);
    actor
      .request('DELETE', () => actor.latest.location)
      .request('GET', list)
      .request('DELETE', '/bindings/bad');
    actor.request('POST', '/bindings', {
      source: 'amq.direct',
      destination_exchange: 'amq.fanout',
      binding_key: '',
      arguments: {},
    });
    actor.request('GET', '/bindings?src=amq.direct&dste=amq.fanout&key=');
    for (const source of ['none', '']) actor.request('POST', '/bindings', { ...binding, source });
    actor.request('PUT', '/auth/tokens', Buffer.from('token'));
  }),

  ...ofEachClient,
];
