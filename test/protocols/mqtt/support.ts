import { once } from 'node:events';
import { connect } from 'node:net';
import mqttPacket from 'mqtt-packet';
import { expect, onTestFinished } from 'vitest';
import { operatedStage, PASSWORD } from '../../support/operated.ts';
import { scratchFolder } from '../../support/stage.ts';

export const LASTING = { clean: false, properties: { sessionExpiryInterval: 3600 } };
export const loginOf = (username: string, password = PASSWORD) => ({ username, password: Buffer.from(password) });

let clientCount = 0;

/** A client of version 5 that sends only what it is told to. A closed socket shows as the packet `closed`. */
export async function dial(port: number, { protocolVersion = 5, ...options } = {}) {
  const socket = connect({ host: '127.0.0.1', port, noDelay: true }).on('error', () => {});
  const parser = mqttPacket.parser({ protocolVersion });
  const packets = [];
  let lastId = 0;
  onTestFinished(() => void socket.destroy());
  const arrive = (packet) => {
    packets.push(packet);
    socket.emit('packet');
  };
  parser.on('packet', arrive);
  socket.on('data', (chunk) => parser.parse(chunk)).on('close', () => arrive({ cmd: 'closed' }));

  const send = (packet) => socket.write(mqttPacket.generate(packet, { protocolVersion }));
  /** Takes the first packet of this kind, or of any. Others stay. */
  const next = async (cmd?: string) => {
    for (;;) {
      const index = packets.findIndex((packet) => !cmd || packet.cmd === cmd);
      if (index >= 0) return packets.splice(index, 1)[0];
      if (packets.at(-1)?.cmd === 'closed') throw new Error(`closed before a ${cmd} came`);
      await new Promise((resolve) => socket.once('packet', resolve));
    }
  };
  const post = (topic: string, payload: string | Buffer, more = {}) =>
    send({ cmd: 'publish', topic, payload, qos: 1, messageId: ++lastId, ...more });
  const client = {
    socket,
    send,
    next,
    post,
    /** Resolves with the PUBACK's reason. */
    async publish(...message: Parameters<typeof post>) {
      post(...message);
      return (await next('puback')).reasonCode;
    },
    retain: (topic: string, payload: string, more = {}) => client.publish(topic, payload, { retain: true, ...more }),
    async subscribe(topics: string | string[], qos = 1) {
      send({ cmd: 'subscribe', messageId: ++lastId, subscriptions: [topics].flat().map((topic) => ({ topic, qos })) });
      return (await next('suback')).granted;
    },
    /** Acknowledges each, and gives it as `topic=payload`. */
    async receive(count = 1) {
      const texts: string[] = [];
      while (texts.length < count) {
        const { topic, payload, messageId } = await next('publish');
        if (messageId) send({ cmd: 'puback', messageId });
        texts.push(`${topic}=${payload}`);
      }
      return texts;
    },
    /** Takes all that has come by the time that a ping is answered. */
    async rest() {
      send({ cmd: 'pingreq' });
      await next('pingresp');
      return packets.splice(0);
    },
    /** Resolves once the broker has closed its side too. */
    async leave() {
      socket.end();
      await next('closed');
    },
  };
  await once(socket, 'connect');
  send({ cmd: 'connect', protocolVersion, clientId: `client-${++clientCount}`, ...options });
  return Object.assign(client, { connack: await next() });
}

/** The retained messages that a new subscriber gets. They all come before a message that is published afterwards. */
export async function retainedAt(port: number, filter: string, options = {}) {
  const client = await dial(port, options);
  await client.subscribe([filter, 'the-end']);
  await client.publish('the-end', '');
  const texts: string[] = [];
  for (let [text] = await client.receive(); text !== 'the-end='; [text] = await client.receive()) texts.push(text);
  await client.leave();
  return texts;
}

export function withMqtt<Stage extends { mqttPort: number | undefined; logs: object[] }>(broker: Stage) {
  onTestFinished(() => expect(broker.logs.filter(({ msg }) => msg === 'Internal error')).toEqual([]));
  return Object.assign(broker, {
    dial: (options = {}) => dial(broker.mqttPort, options),
    retained: (filter: string, options = {}) => retainedAt(broker.mqttPort, filter, options),
  });
}

export const mqttStage = async (options = {}) => withMqtt(await operatedStage({ mqttPort: 0, ...options }));

export async function durableMqttStage() {
  const dataDir = scratchFolder();
  return Object.assign(await mqttStage({ dataDir }), { dataDir });
}
