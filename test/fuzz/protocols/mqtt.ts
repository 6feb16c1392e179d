import assert from 'node:assert/strict';
import { connectAsync } from 'mqtt';
import mqttPacket from 'mqtt-packet';
import type { Random } from '../../../compat/differential/generator/random.ts';
import type { FuzzTarget } from './fuzz.ts';

const TOPICS = ['a', 'a/b', 'a/b/c', 'b', '/', 'a.b', 'é/ü', 'x'.repeat(255)];
const FILTERS = [...TOPICS, '#', 'a/+', '+/#', '#/#/#', '$share/g/a'];
const RARE_TEXTS = ['', 'a\0', 'x'.repeat(300), '\r\n'];
const SECONDS = [0, 1, 2, 60, 0xffff_ffff];

function sessionOf(random: Random): Buffer[] {
  const protocolVersion = random.pick([3, 4, 5, 5, 5]);
  const textFrom = (usual: string[]) => random.pick(random.percent(3) ? RARE_TEXTS : usual);
  const some = (all: object) => Object.fromEntries(Object.entries(all).filter(() => random.percent(25)));
  const id = () => random.between(1, 12);
  const message = (more: object) => ({
    topic: textFrom(TOPICS),
    payload: Buffer.alloc(random.percent(1) ? 70_000 : random.pick([0, 1, 100])),
    qos: random.percent(3) ? 2 : random.pick([0, 1]),
    retain: random.percent(30),
    properties: some({
      messageExpiryInterval: random.pick(SECONDS),
      contentType: textFrom(TOPICS),
      responseTopic: textFrom(TOPICS),
      correlationData: Buffer.from(textFrom(TOPICS), 'latin1'),
      userProperties: { [textFrom(['CC', 'BCC', 'x-death', 'x-delay', '__proto__'])]: [textFrom(TOPICS), 'again'] },
      ...more,
    }),
  });
  const filters = () => Array.from({ length: random.between(1, 3) }, () => textFrom(FILTERS));
  const options = () => ({
    qos: random.between(0, 2),
    nl: random.percent(30),
    rap: random.percent(30),
    rh: random.between(0, 2),
  });
  const makers = [
    [
      8,
      () => ({
        cmd: 'publish',
        messageId: id(),
        ...message(random.percent(30) ? { topicAlias: random.between(0, 17) } : {}),
      }),
    ],
    [
      4,
      () => ({
        cmd: 'subscribe',
        messageId: id(),
        subscriptions: filters().map((topic) => ({ topic, ...options() })),
        properties: some({ subscriptionIdentifier: id() }),
      }),
    ],
    [2, () => ({ cmd: 'unsubscribe', messageId: id(), unsubscriptions: filters() })],
    [5, () => ({ cmd: 'puback', messageId: id(), reasonCode: random.pick([0, 0, 0x80]) })],
    [1, () => ({ cmd: random.pick(['pingreq', 'pingreq', 'pubrel', 'pingresp']), messageId: id() })],
    [
      1,
      () => ({
        cmd: 'disconnect',
        reasonCode: random.pick([0, 4]),
        properties: some({ sessionExpiryInterval: random.pick(SECONDS) }),
      }),
    ],
  ] as const;
  const connect = {
    cmd: 'connect',
    protocolId: protocolVersion === 3 ? 'MQIsdp' : 'MQTT',
    protocolVersion,
    clientId: random.percent(3) ? random.pick(RARE_TEXTS.slice(1)) : `c${random.below(40)}`,
    clean: random.percent(50),
    keepalive: random.pick([0, 1, 60]),
    ...(random.percent(30) && {
      username: random.pick(['guest', '/:guest', 'no:guest']),
      password: Buffer.from('guest'),
    }),
    ...(random.percent(40) && {
      will: { ...message({ willDelayInterval: random.pick(SECONDS) }), topic: random.pick(TOPICS), payload: 'gone' },
    }),
    properties: {
      ...some({
        receiveMaximum: random.between(0, 3),
        maximumPacketSize: random.pick([1, 50, 1000]),
        topicAliasMaximum: id(),
        userProperties: { [textFrom(TOPICS)]: 'v' },
      }),
      sessionExpiryInterval: random.pick(SECONDS),
    },
  };
  const packets = [connect, ...Array.from({ length: random.between(1, 12) }, () => random.weighted(makers)())];
  return packets.map((packet) => mqttPacket.generate(packet, { protocolVersion }));
}

export const mqttTarget: FuzzTarget = {
  adapter: 'mqtt',
  session: sessionOf,
  async probe({ mqttUrl }) {
    const client = await connectAsync(mqttUrl, { protocolVersion: 5, reconnectPeriod: 0, keepalive: 0 });
    const received = new Promise((resolve) => client.once('message', (_, payload) => resolve(String(payload))));
    await client.subscribeAsync('probe', { qos: 1 });
    await client.publishAsync('probe', 'alive', { qos: 1 });
    assert.equal(await received, 'alive');
    await client.endAsync();
  },
};
