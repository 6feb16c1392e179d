import { connectAsync } from 'mqtt';
import { describe, expect, test } from 'vitest';
import { SERVICE_PASSWORD } from '../../../compat/logins/servers.ts';
import { httpStage, oauth2Stage, scoped, signer } from '../../auth/backends/support.ts';
import { CA, secureBroker, showing } from '../../server/transports/secure-broker.ts';
import { configuredStage, userWith } from '../../support/operated.ts';
import { LASTING, loginOf, mqttStage, withMqtt } from './support.ts';

const ANN = loginOf('ann');
const ON = 'mqtt.listeners.tcp.default = 127.0.0.1:0';
const configured = async (...lines: string[]) => withMqtt(await configuredStage([ON, ...lines].join('\n')));

describe('logins', () => {
  test('without credentials a client is the anonymous user', async () => {
    const broker = await mqttStage();
    await broker.dial({ clientId: 'c', keepalive: 30, properties: { userProperties: { site: 'a' } } });

    expect(await broker.api('GET', '/connections')).toMatchObject([
      {
        user: 'guest',
        protocol: 'MQTT 5-0',
        timeout: 30,
        client_properties: { client_id: 'c', user_property: { site: 'a' } },
      },
    ]);
  });

  test.each(['mqtt.allow_anonymous = false', 'anonymous_login_user = none', 'anonymous_login_pass = wrong'])(
    'but not with %s',
    async (line) => {
      expect((await (await configured(line)).dial()).connack.reasonCode).toBe(0x86);
    },
  );

  test("the vhost comes from the name, then from the port's mapping, then from mqtt.vhost", async () => {
    const broker = await configured('mqtt.vhost = set');
    for (const vhost of ['set', 'mapped', 'a:b']) await broker.api('PUT', `/vhosts/${vhost}`);
    await broker.dial();
    await broker.api('PUT', '/global-parameters/mqtt_port_to_vhost_mapping', {
      value: { [broker.mqttPort]: 'mapped' },
    });
    await broker.dial();
    await broker.dial(loginOf('a:b:guest', 'guest'));

    expect(broker.core.clients.remoteSessions.map(({ vhost }) => vhost.name)).toEqual(['set', 'mapped', 'a:b']);
  });

  test('a user without the vhost, or at a limit, is told so; a limit on channels does not count', async () => {
    const broker = await mqttStage({ vhosts: ['shop'] });
    await broker.addUser('ann');
    await broker.api('PUT', '/user-limits/ann/max-connections', { value: 1 });
    await broker.api('PUT', '/user-limits/ann/max-channels', { value: 0 });

    expect((await broker.dial(loginOf('shop:ann'))).connack.reasonCode).toBe(0x87);
    expect((await broker.dial(ANN)).connack.reasonCode).toBe(0);
    expect((await broker.dial(ANN)).connack.reasonCode).toBe(0x97);
    expect((await broker.dial({ ...ANN, protocolVersion: 4 })).connack.returnCode).toBe(5);
  });

  test('over TLS, a certificate gives the user, the vhost and the client id', async () => {
    const conf = [
      'mqtt.listeners.tcp = none',
      'mqtt.listeners.ssl.default = 0',
      'mqtt.ssl_cert_login = true',
      'mqtt.ssl_cert_client_id_from = common_name',
    ];
    const global_parameters = [{ name: 'mqtt_default_vhosts', value: { 'CN=hare,O=Meadow': 'meadow' } }];
    const definitions = { ...userWith('CN=hare,O=Meadow', {}, 'meadow'), global_parameters };
    const { listeners } = await secureBroker({ verify: 'verify_peer' }, conf.join('\n'), definitions);
    const url = `mqtts://127.0.0.1:${listeners.all.find(({ protocol }) => protocol === 'mqtt').port}`;
    const options = { ...CA, ...showing('hare'), servername: 'localhost', protocolVersion: 5, reconnectPeriod: 0 };

    await expect(connectAsync(url, { ...options, clientId: 'other' })).rejects.toMatchObject({ code: 0x85 });
    const client = await connectAsync(url, { ...options, clientId: 'hare' });

    expect(await client.subscribeAsync('t', { qos: 1 })).toMatchObject([{ qos: 1 }]);
    await client.endAsync();
  });

  test('where certificates give the client ids, a client without one cannot choose its id', async () => {
    const broker = await configured('mqtt.ssl_cert_client_id_from = common_name');

    expect((await broker.dial({ clientId: 'hare' })).connack.reasonCode).toBe(0x85);
    expect((await broker.dial({ clientId: '' })).connack).toMatchObject({
      reasonCode: 0,
      properties: { assignedClientIdentifier: expect.any(String) },
    });
  });

  test('a client is closed when its token expires', async () => {
    const broker = withMqtt(await oauth2Stage(ON));
    const exp = Math.floor(broker.clock.nowMs() / 1000) + 60;
    const client = await broker.dial(loginOf('ignored', await signer.token({ ...scoped('write:*/*/*'), exp })));
    expect(await client.publish('t', 'm')).toBe(0x10);

    await broker.advance(61_000);

    expect(await client.next()).toMatchObject({ cmd: 'disconnect', reasonCode: 0xa0 });
  });

  test('the HTTP back end hears the client id, and decides on a will after its client has gone', async () => {
    const { broker: stage, service } = await httpStage(ON);
    const broker = withMqtt(stage);
    service.answer = () => 'allow';
    const client = await broker.dial({
      clientId: 'c',
      ...loginOf('ann', SERVICE_PASSWORD),
      will: { topic: 'gone', payload: 'm', retain: true },
    });
    await client.subscribe('t');
    await client.publish('t', 'once');
    expect([await client.receive(), await client.rest()]).toEqual([['t=once'], []]);

    await broker.advance(6000);
    await client.leave();

    await expect.poll(() => broker.retained('gone')).toEqual(['gone=m']);
    const fieldsOf = (path: string) => service.questions.findLast((question) => question.path === path).fields;
    expect(fieldsOf('/user')).toMatchObject({ vhost: '/', client_id: 'c' });
    expect(service.questions.find(({ path }) => path === '/vhost').fields).toMatchObject({ client_id: 'c' });
    expect(fieldsOf('/resource')).toMatchObject({ client_id: 'c' });
    expect(fieldsOf('/topic')).toMatchObject({ routing_key: 'gone', 'variable_map.client_id': 'c' });
  });

  test('a stop publishes the wills that the HTTP back end allowed at their CONNECT', async () => {
    const { broker: stage, service } = await httpStage(ON);
    const broker = withMqtt(stage);
    service.answer = ({ fields }) => (fields.routing_key === 'forbidden' ? 'deny' : 'allow');
    for (const topic of ['allowed', 'forbidden', 'delayed']) {
      const will = {
        topic,
        payload: 'm',
        retain: true,
        properties: { willDelayInterval: topic === 'delayed' ? 5 : 0 },
      };
      await broker.dial({ clientId: topic, ...LASTING, ...loginOf('ann', SERVICE_PASSWORD), will });
    }
    await broker.advance(6000);
    service.answer = () => undefined;
    const { vhosts } = broker.core;

    await broker.core.restart(async () => void (await vhosts.open('/')));
    await broker.advance(6000);

    expect((await broker.retained('#')).sort()).toEqual(['allowed=m', 'delayed=m']);
  });
});

describe('permissions', () => {
  async function withOwnTopics(options = {}) {
    const broker = await mqttStage(options);
    const pattern = '^own\\.{client_id}\\.';
    await broker.addUser('ann');
    await broker.api('PUT', '/topic-permissions/%2F/ann', { exchange: 'amq.topic', write: pattern, read: pattern });
    return broker;
  }

  test('{client_id} stands for the id, as plain text', async () => {
    const broker = await withOwnTopics({ mqtt: { disconnectsIfUnauthorized: false } });
    const [one, sly] = [await broker.dial({ ...ANN, clientId: 'one' }), await broker.dial({ ...ANN, clientId: '.*' })];

    expect([await one.retain('own/one/a', 'mine'), await sly.retain('own/one/a', 'forged')]).toEqual([0x10, 0x87]);
    expect(await sly.subscribe(['own/one/a', '#'])).toEqual([0x87, 0x87]);
    expect(await one.subscribe(['own/two/#', 'own/one/#'])).toEqual([0x87, 1]);
    expect([await one.receive(), await sly.rest()]).toEqual([['own/one/a=mine'], []]);
  });

  test('by default a refusal closes the connection, and a forbidden will is not published', async () => {
    const broker = await withOwnTopics();
    const will = { topic: 'own/other/status', payload: 'forged', retain: true };
    const publisher = await broker.dial({ ...ANN, will });
    const subscriber = await broker.dial({
      ...ANN,
      ...LASTING,
      clientId: 's',
      will: { ...will, properties: { willDelayInterval: 1 } },
    });

    publisher.post('own/other/a', 'forged', { retain: true });
    expect(await subscriber.subscribe(['#', 'own/s/a'])).toEqual([0x87, 0x87]);

    expect([await publisher.next(), await subscriber.next()]).toEqual([{ cmd: 'closed' }, { cmd: 'closed' }]);
    await broker.advance(2000);
    expect(await broker.retained('#')).toEqual([]);
  });

  test.each(['configure', 'write', 'read'])('without the right to %s, a client cannot subscribe', async (right) => {
    const broker = await mqttStage();
    await broker.addUser('ann', { [right]: '' });
    await (await broker.dial()).retain('t', 'secret');
    const client = await broker.dial(ANN);

    expect([await client.subscribe('t'), await client.next()]).toEqual([[0x87], { cmd: 'closed' }]);
  });

  test('another user can neither resume nor discard a session without rights to its queues', async () => {
    const broker = await mqttStage();
    await broker.addUser('ann', { configure: '', read: '' });
    const owner = await broker.dial({ clientId: 'c', ...LASTING });
    await owner.subscribe('t');
    await owner.leave();

    for (const clean of [false, true])
      expect((await broker.dial({ ...ANN, clientId: 'c', clean })).connack.reasonCode).toBe(0x87);

    expect((await broker.dial({ clientId: 'c', ...LASTING })).connack.sessionPresent).toBe(true);
  });

  test("a user who may not configure a session's queues can neither take it over nor set off its will", async () => {
    const broker = await mqttStage();
    await broker.addUser('ann', { configure: '' });
    const owner = await broker.dial({ clientId: 'c', will: { topic: 'will', payload: 'm' } });
    await owner.subscribe(['t', 'will']);

    expect((await broker.dial({ ...ANN, clientId: 'c' })).connack.reasonCode).toBe(0x87);

    await owner.publish('t', 'still here');
    expect(await owner.receive()).toEqual(['t=still here']);
  });

  test('but it takes over from itself, and cannot keep an id from a user who may', async () => {
    const broker = await mqttStage();
    await broker.addUser('ann', { configure: '' });

    const clients = [];
    for (const login of [ANN, ANN, {}]) clients.push(await broker.dial({ ...login, clientId: 'c' }));

    expect(clients.map(({ connack }) => connack.reasonCode)).toEqual([0, 0, 0]);
    expect(await clients[1].next()).toMatchObject({ cmd: 'disconnect', reasonCode: 0x8e });
  });

  test("a user who may only read a session's queues cannot make them expire", async () => {
    const broker = await mqttStage();
    await broker.addUser('ann', { configure: '' });
    const owner = await broker.dial({ clientId: 'c', ...LASTING });
    await owner.subscribe('t');
    await owner.leave();

    expect((await broker.dial({ ...ANN, clientId: 'c', clean: false })).connack.reasonCode).toBe(0x87);
    const reader = await broker.dial({ ...ANN, clientId: 'c', ...LASTING });
    reader.send({ cmd: 'disconnect', properties: { sessionExpiryInterval: 0 } });
    await reader.next('closed');
    await broker.advance(1000);

    expect(reader.connack.reasonCode).toBe(0);
    expect((await broker.dial({ clientId: 'c', ...LASTING })).connack.sessionPresent).toBe(true);
  });

  test.each(['/users/ann', '/permissions/%2F/ann'])('no will is published after DELETE %s', async (path) => {
    const broker = await mqttStage();
    await broker.addUser('ann');
    const client = await broker.dial({ ...ANN, will: { topic: 'will', payload: 'm', retain: true } });

    await broker.api('DELETE', path);

    await client.next('closed');
    expect(await broker.retained('will')).toEqual([]);
  });

  test('a subscriber that loses its right to read is closed', async () => {
    const broker = await mqttStage();
    await broker.addUser('ann');
    const client = await broker.dial(ANN);
    await client.subscribe('t');

    await broker.permit('ann', { read: '' });

    expect(await client.next()).toEqual({ cmd: 'closed' });
  });
});

test("RabbitMQ's keys choose the exchange, the queue type, the limits and the header", async () => {
  const broker = await configured(
    'mqtt.exchange = devices',
    'mqtt.durable_queue_type = quorum',
    'mqtt.max_session_expiry_interval_seconds = infinity',
    'mqtt.max_packet_size_authenticated = 1000',
    'mqtt.topic_alias_maximum = 0',
    'mqtt.retained_message_store = rabbit_mqtt_retained_msg_store_noop',
    'mqtt.message_interceptors.incoming.set_client_id_annotation.enabled = true',
  );
  const amqp = await broker.client();
  await amqp.assertExchange('devices', 'topic');
  const client = await broker.dial({ clientId: 'c', clean: false, properties: { sessionExpiryInterval: 0xffff_ffff } });
  await client.subscribe('t');
  await client.leave();
  await (await broker.dial({ clientId: 'sender' })).retain('t', 'm');

  expect(client.connack.properties).toMatchObject({
    sessionExpiryInterval: 0xffff_ffff,
    maximumPacketSize: 1000,
    topicAliasMaximum: 0,
  });
  expect((await broker.api('GET', '/queues/%2F/mqtt-subscription-cqos1')).arguments).toEqual({
    'x-queue-type': 'quorum',
  });
  expect((await amqp.take('mqtt-subscription-cqos1')).properties.headers).toMatchObject({
    'x-opt-mqtt-client-id': 'sender',
  });
  expect(await broker.recordCount('retained')).toBe(0);
});

test('a way of checking client ids that Leveret lacks stops the start', async () => {
  await expect(configured('mqtt.ssl_cert_client_id_from = subject_alternative_name')).rejects.toThrow(
    'distinguished_name',
  );
});
