// MQTT 3.1.1 on raw sockets with ready-made bytes, so that the client takes little of the machine.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import mqttPacket, { type Packet } from 'mqtt-packet';
import { memoryMiB } from '../process-stats.ts';
import type { ProtocolLoad, Subject, Workload } from './loads.ts';
import { rateOf } from './rate.ts';

const IDLE_CLIENTS = Number(process.env.MQTT_IDLE_CLIENTS ?? 10_000);
const CONNECTING_AT_ONCE = 50;
/** With this, each packet's length is one byte. */
const PAYLOAD = Buffer.alloc(100, 'x');
const BURST = 50;
const Type = { connack: 2, publish: 3, puback: 4, suback: 9 };

class Client {
  /** By type, how many packets have come. */
  readonly counts: number[] = new Array(16).fill(0);
  onRead = (): void => {};
  private rest: Buffer = Buffer.alloc(0);

  constructor(readonly socket: Socket) {
    socket.on('data', (chunk) => this.read(chunk));
  }

  static async open({ host, ports }: Subject, clientId: string, clean = true): Promise<Client> {
    const client = new Client(connect({ host, port: ports.mqtt, noDelay: true }));
    await client.ask({ cmd: 'connect', clientId, clean, keepalive: 600 }, Type.connack);
    return client;
  }

  async subscribe(topic: string, qos: 0 | 1): Promise<this> {
    await this.ask({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic, qos }] }, Type.suback);
    return this;
  }

  private async ask(packet: Packet, answer: number): Promise<void> {
    this.socket.write(mqttPacket.generate(packet));
    while (this.counts[answer] === 0) await once(this.socket, 'data');
  }

  /** Answers each message of QoS 1. */
  private read(chunk: Buffer): void {
    const bytes = this.rest.length > 0 ? Buffer.concat([this.rest, chunk]) : chunk;
    const acks: number[] = [];
    let at = 0;
    for (; at + 2 <= bytes.length && at + 2 + bytes[at + 1] <= bytes.length; at += 2 + bytes[at + 1]) {
      this.counts[bytes[at] >> 4]++;
      const idAt = at + 4 + bytes[at + 3];
      if ((bytes[at] & 0xf6) === 0x32) acks.push(Type.puback << 4, 2, bytes[idAt], bytes[idAt + 1]);
    }
    this.rest = bytes.subarray(at);
    if (acks.length > 0) this.socket.write(Buffer.from(acks));
    this.onRead();
  }
}

interface Shape {
  readonly qos: 0 | 1;
  readonly topics: number;
  readonly subscribersOfEach: number;
  /** How far a publisher may be ahead of its slowest subscriber, and of its PUBACKs. So no message is dropped. */
  readonly window: number;
  readonly lasts?: boolean;
}

/** Starts one topic's traffic, and returns its clients, the publisher first. */
async function startTopic(subject: Subject, topic: string, { qos, subscribersOfEach, window, lasts }: Shape) {
  const subscribers: Client[] = [];
  for (let index = 0; index < subscribersOfEach; index++)
    subscribers.push(await (await Client.open(subject, `${topic}-${index}`, !lasts)).subscribe(topic, qos));
  const publisher = await Client.open(subject, topic);
  const packetOf = (messageId: number) =>
    mqttPacket.generate({ cmd: 'publish', topic, payload: PAYLOAD, qos, messageId, dup: false, retain: false });
  const bursts = Array.from({ length: window / BURST }, (_, burst) =>
    Buffer.concat(Array.from({ length: BURST }, (_, index) => packetOf(1 + burst * BURST + index))),
  );
  let sent = 0;
  const publishMore = (): void => {
    const received = subscribers.reduce((least, { counts }) => Math.min(least, counts[Type.publish]), Infinity);
    const done = qos === 0 ? received : Math.min(received, publisher.counts[Type.puback]);
    for (; sent + BURST <= done + window; sent += BURST) publisher.socket.write(bursts[(sent / BURST) % bursts.length]);
  };
  const clients = [publisher, ...subscribers];
  for (const client of clients) client.onRead = publishMore;
  publishMore();
  return clients;
}

function flow(name: string, prefix: string, shape: Shape): Workload {
  return {
    name,
    unit: 'deliveries/s',
    async run(subject, seconds) {
      const topics = Array.from({ length: shape.topics }, (_, index) =>
        startTopic(subject, `${prefix}/${index}`, shape),
      );
      const clients = (await Promise.all(topics)).flat();
      const rate = await rateOf(() => clients.reduce((sum, { counts }) => sum + counts[Type.publish], 0), seconds);
      for (const { socket } of clients) socket.destroy();
      return rate;
    },
  };
}

const idle: Workload = {
  name: `${IDLE_CLIENTS.toLocaleString('en-US')} idle clients, each with a subscription`,
  unit: 'MiB',
  async run(subject, seconds) {
    const clients: Client[] = [];
    let started = 0;
    const connectSome = async (): Promise<void> => {
      for (let number = started++; number < IDLE_CLIENTS; number = started++)
        clients.push(await (await Client.open(subject, `idle-${number}`)).subscribe(`idle/${number}`, 0));
    };
    await Promise.all(Array.from({ length: CONNECTING_AT_ONCE }, connectSome));
    await sleep(1000 * seconds);
    const memory = memoryMiB(subject.pid, 'RssAnon');
    for (const { socket } of clients) socket.destroy();
    // Gives the broker time to handle these disconnects before the next workload.
    await sleep(1000 * seconds);
    return memory;
  },
};

export const mqttLoad: ProtocolLoad = {
  plugins: ['rabbitmq_mqtt'],
  flags: ['--mqtt-port', '0'],
  workloads: [
    idle,
    flow('QoS 0, one to one', 'a', { qos: 0, topics: 1, subscribersOfEach: 1, window: 2000 }),
    flow('QoS 0, one to 50', 'b', { qos: 0, topics: 1, subscribersOfEach: 50, window: 200 }),
    flow('QoS 1, ten pairs', 'c', { qos: 1, topics: 10, subscribersOfEach: 1, window: 200 }),
    flow('QoS 1, ten pairs with sessions that last', 'd', {
      qos: 1,
      topics: 10,
      subscribersOfEach: 1,
      window: 200,
      lasts: true,
    }),
  ],
};
