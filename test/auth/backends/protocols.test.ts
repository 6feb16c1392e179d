// What the login back ends do to a client in mid-work, in each protocol.
import { describe, expect, test } from 'vitest';
import { SERVICE_PASSWORD, shopRules } from '../../../compat/logins/servers.ts';
import { rheaFor } from '../../protocols/amqp10/support.ts';
import { loginOf, withMqtt } from '../../protocols/mqtt/support.ts';
import { withStomp } from '../../protocols/stomp/support.ts';
import { errorOn, httpStage, oauth2Stage, signer } from './support.ts';

const PORTS = ['mqtt.listeners.tcp.default = 0', 'stomp.listeners.tcp.default = 0'];
const DEAD_LETTERS = { 'x-dead-letter-exchange': 'amq.fanout' };

/** Each logs in as `ann`. `subscribe` declares one queue, and `ended` resolves with what the client is told at last. */
const PROTOCOLS = [
  {
    protocol: 'AMQP 0-9-1',
    expiry: 'ACCESS_REFUSED',
    async connect(broker, password) {
      const client = await broker.logIn('ann', { password });
      return {
        async subscribe() {
          await client.assertQueue('ann.q', { arguments: DEAD_LETTERS });
          await client.consume('ann.q', () => {});
        },
        ended: () => errorOn(client),
      };
    },
  },
  {
    protocol: 'AMQP 1.0',
    expiry: 'amqp:unauthorized-access',
    async connect(broker, password) {
      const client = await rheaFor(broker, { username: 'ann', password });
      return {
        async subscribe() {
          await client.request('PUT', '/queues/ann.q', { arguments: DEAD_LETTERS });
          await client.receiver('/queues/ann.q');
        },
        ended: () => client.failed.catch(String),
      };
    },
  },
  {
    protocol: 'STOMP',
    expiry: 'access_refused',
    async connect(broker, passcode) {
      const client = await withStomp(broker).stomp({ login: 'ann', passcode });
      return {
        subscribe: () => client.call('SUBSCRIBE', { id: '0', destination: '/queue/ann.q', ...DEAD_LETTERS }),
        ended: () => client.next().catch(String),
      };
    },
  },
  {
    protocol: 'MQTT',
    expiry: 'disconnect a0',
    refusal: 'closed',
    async connect(broker, password) {
      const client = await withMqtt(broker).dial(loginOf('ann', password));
      return {
        subscribe: async () => expect(await client.subscribe('ann/1')).toEqual([1]),
        ended: () => client.next().then(({ cmd, reasonCode }) => `${cmd} ${reasonCode?.toString(16)}`),
      };
    },
  },
];

const consumerCountOf = (broker) =>
  [...broker.core.vhost('/').queues.values()].reduce((sum, queue) => sum + queue.consumerCount, 0);

describe.each(PROTOCOLS)('over $protocol', ({ connect, expiry, refusal = expiry }) => {
  test("a token's expiry stops its consumer, who is told so", async () => {
    const broker = await oauth2Stage(...PORTS);
    const client = await connect(broker, signer.token({ exp: broker.clock.nowMs() / 1000 + 30 }));
    await client.subscribe();
    const ended = client.ended();

    await broker.advance(31_000);

    expect(await ended).toContain(expiry);
    expect(consumerCountOf(broker)).toBe(0);
  });

  test("the service's later refusal stops a consumer, who is told so", async () => {
    const { broker, service } = await httpStage(...PORTS);
    service.answer = () => 'allow';
    const client = await connect(broker, SERVICE_PASSWORD);
    await client.subscribe();
    const ended = client.ended();
    service.answer = () => 'deny';

    await broker.advance(30_000);

    expect(await ended).toContain(refusal);
    expect(consumerCountOf(broker)).toBe(0);
  });

  test('a declare that waits for several answers counts once', async () => {
    const { broker, service } = await httpStage(...PORTS);
    service.answer = () => 'allow';

    await (await connect(broker, SERVICE_PASSWORD)).subscribe();

    expect(broker.core.vhost('/').counter.total('queue_declared')).toBe(1);
  });

  test('a stop does not wait for a service that hangs', async () => {
    const { broker, service, asked } = await httpStage(...PORTS);
    service.answer = (question, response) =>
      question.path === '/resource' ? undefined : shopRules(question, response);
    connect(broker, SERVICE_PASSWORD)
      .then((client) => client.subscribe())
      .catch(() => {});
    await expect.poll(() => asked('/resource'), { interval: 2, timeout: 10_000 }).toBe(1);

    await broker.close();

    expect([broker.core.clients.connections.size, broker.core.clients.sessions.size]).toEqual([0, 0]);
    expect(broker.logs.filter(({ level }) => level === 'error')).toEqual([]);
  });
});
