import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { connect } from 'amqplib';
import { connectAsync, connect as connectMqtt, type IClientOptions, type IPublishPacket, type MqttClient } from 'mqtt';
import { type Command, Program, PYTHON } from '../../program.ts';
import { check } from '../../report.ts';
import type { Endpoints, ProtocolChecks } from '../checks.ts';

const PAHO = fileURLToPath(new URL('with_paho.py', import.meta.url));
const IN_FLIGHT = 50;
const LIMIT_MS = 30_000;

const dial = (url: string, options: IClientOptions = {}) => connectAsync(url, { reconnectPeriod: 0, ...options });
const tcpUrl = ({ host, ports }: Endpoints) => `mqtt://${host}:${ports.mqtt}`;

function messagesOf(client: MqttClient, count: number): Promise<IPublishPacket[]> {
  const packets: IPublishPacket[] = [];
  return new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`${packets.length} of ${count} messages came`)), LIMIT_MS).unref();
    client.on('message', (_topic, _payload, packet) => packets.push(packet) === count && resolve(packets));
  });
}

async function withMqttJs(url: string, protocolVersion: 4 | 5): Promise<void> {
  const lasting = {
    protocolVersion,
    clientId: `js${protocolVersion}${url.slice(0, 2)}`,
    clean: false,
    properties: { sessionExpiryInterval: 60 },
  };
  const topic = `js/${lasting.clientId}`;
  const first = await dial(url, lasting);
  await first.subscribeAsync(`${topic}/+`, { qos: 1 });
  await first.endAsync();

  const bodies = [...Array.from({ length: 200 }, (_, index) => String(index)), 'x'.repeat(2_000_000)];
  const publisher = await dial(url, {
    protocolVersion,
    properties: { topicAliasMaximum: 4 },
    autoAssignTopicAlias: true,
  });
  await Promise.all(bodies.map((body) => publisher.publishAsync(`${topic}/a`, body, { qos: 1 })));
  await publisher.endAsync();

  const again = connectMqtt(url, { ...lasting, reconnectPeriod: 0 });
  const received = messagesOf(again, bodies.length);
  assert.deepEqual(
    (await received).map(({ payload }) => String(payload)),
    bodies,
  );
  await again.endAsync();
}

async function requestAndReply(endpoints: Endpoints): Promise<void> {
  const service = await connect(`amqp://${endpoints.host}:${endpoints.ports.amqp}`);
  const channel = await service.createChannel();
  const { queue } = await channel.assertQueue('', { exclusive: true });
  await channel.bindQueue(queue, 'amq.topic', 'rpc.upper');
  await channel.consume(
    queue,
    (request) => {
      if (!request) return;
      const { headers, correlationId } = request.properties;
      channel.publish('amq.topic', headers?.['x-reply-to-topic'], Buffer.from(String(request.content).toUpperCase()), {
        correlationId,
      });
    },
    { noAck: true },
  );
  const device = await dial(tcpUrl(endpoints), { protocolVersion: 5 });
  const replies = messagesOf(device, 1);
  await device.subscribeAsync('replies/device');
  await device.publishAsync('rpc/upper', 'hello', {
    properties: { responseTopic: 'replies/device', correlationData: Buffer.from('7') },
  });
  const [{ payload, properties }] = await replies;
  assert.deepEqual([String(payload), String(properties?.correlationData)], ['HELLO', '7']);
  await Promise.all([device.endAsync(), service.close()]);
}

async function run(command: Command, input?: string): Promise<string> {
  const { ok, stdout, transcript } = await new Program(command, { input, limitMs: LIMIT_MS }).ended;
  assert.ok(ok, transcript);
  return stdout;
}

async function withMosquitto({ host, ports }: Endpoints, version: string): Promise<void> {
  const common = ['-h', host, '-p', String(ports.mqtt), '-V', version, '-q', '1', '-u', 'guest', '-P', 'guest'];
  const session = ['-c', '-i', version, '-t', `${version}/lines`];
  await run(['mosquitto_sub', ...common, ...session, '-E']);
  await run(['mosquitto_pub', ...common, '-t', `${version}/lines`, '-l'], 'one\ntwo\n');
  assert.equal(await run(['mosquitto_sub', ...common, ...session, '-C', '2']), 'one\ntwo\n');

  await run(['mosquitto_pub', ...common, '-t', `${version}/state/door`, '-r', '-m', 'open']);
  const retained = await run(['mosquitto_sub', ...common, '-t', `${version}/state/#`, '-C', '1', '-F', '%t %r %p']);
  assert.equal(retained, `${version}/state/door 1 open\n`);
}

export const mqttChecks: ProtocolChecks = {
  flags: ['--mqtt-port', '0', '--web-mqtt-port', '0'],

  async *clients(endpoints) {
    const { host, ports } = endpoints;
    for (const url of [tcpUrl(endpoints), `ws://${host}:${ports['web-mqtt']}/ws`]) {
      for (const version of [4, 5] as const)
        yield await check(`mqtt over ${new URL(url).protocol} resumes a session in version ${version}`, () =>
          withMqttJs(url, version),
        );
    }
    yield await check('mqtt gets a reply from an AMQP service', () => requestAndReply(endpoints));
    for (const version of ['mqttv31', 'mqttv311', 'mqttv5'])
      yield await check(`mosquitto's clients, ${version}: a session and a retained message`, () =>
        withMosquitto(endpoints, version),
      );
    for (const [transport, port] of [
      ['tcp', ports.mqtt],
      ['websockets', ports['web-mqtt']],
    ])
      yield await check(`paho over ${transport}: messages, properties and a will`, () =>
        run([...PYTHON, PAHO, host, String(port), String(transport)]),
      );
  },

  async publishUntilKilled(endpoints, label, onAcknowledged) {
    const client = await dial(tcpUrl(endpoints), { protocolVersion: 5 });
    let count = 0;
    const publish = (): void => {
      const body = `${label} ${count++}`;
      client.publish('orders', body, { qos: 1 }, (error) => {
        if (error) return;
        onAcknowledged(body);
        publish();
      });
    };
    for (let started = 0; started < IN_FLIGHT; started++) publish();
    await new Promise<void>((resolve) => client.on('error', () => {}).once('close', resolve));
    client.end(true);
  },
};
