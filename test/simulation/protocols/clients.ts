// Clients that speak to the real adapters through a pipe. They hold only what a client library would.
import type { Duplex } from 'node:stream';
import mqttPacket, { type IConnectPacket, type Packet } from 'mqtt-packet';
import * as amqp10 from '../../../compat/protocols/amqp10/wire.ts';
import { frameOf, WireReader } from '../../../compat/protocols/stomp/wire.ts';
import { readDescriptor } from '../../../src/message/amqp10/composite.ts';
import { Decoder } from '../../../src/message/amqp10/decoder.ts';
import type { Run } from '../run.ts';
import { EXCHANGE, LOGIN } from './topology.ts';

const PREFETCH = 10;

export interface Listener {
  onConfirmed(id: number): void;
  onDelivered(body: Buffer, tag: number | string): void;
}

/** Publishes persistent messages to a topic, and consumes from at most one queue. */
export abstract class Client {
  /** Whether the broker has let it in, and takes its messages. */
  isReady = false;
  /** Whether the broker has answered its goodbye, which says that all it did is stored. */
  isDismissed = false;
  listener: Listener = { onConfirmed() {}, onDelivered() {} };
  /** Message ids, by the numbers that the protocol confirms. */
  readonly unconfirmed = new Map<number, number>();
  private publishCount = 0;

  constructor(
    run: Run,
    readonly socket: Duplex,
  ) {
    socket.on('error', () => {}).on('data', (chunk) => run.observe(() => this.receive(chunk)));
  }

  abstract subscribe(queue: string): void;
  abstract ack(tag: number | string): void;
  abstract sayGoodbye(): void;
  protected abstract send(number: number, key: string, body: Buffer): void;
  protected abstract receive(chunk: Buffer): void;

  publish(id: number, key: string, body: Buffer): void {
    this.send(this.number(id), key, body);
  }

  protected number(id: number): number {
    this.unconfirmed.set(++this.publishCount, id);
    return this.publishCount;
  }

  protected confirm(number: number, isRouted = true): void {
    const id = this.unconfirmed.get(number);
    if (id === undefined) throw new Error(`publish ${number} was confirmed, and is not outstanding`);
    this.unconfirmed.delete(number);
    if (isRouted) this.listener.onConfirmed(id);
  }

  protected write(...frames: Buffer[]): void {
    if (this.socket.writable) this.socket.write(Buffer.concat(frames));
  }
}

export class StompClient extends Client {
  private readonly reader = new WireReader();

  constructor(run: Run, socket: Duplex, host: string) {
    super(run, socket);
    this.write(frameOf('CONNECT', { 'accept-version': '1.2', host, login: LOGIN.username, passcode: LOGIN.password }));
  }

  subscribe(queue: string): void {
    const headers = { id: 0, destination: `/amq/queue/${queue}`, ack: 'client-individual', 'prefetch-count': PREFETCH };
    this.write(frameOf('SUBSCRIBE', headers));
  }

  ack(id: number | string): void {
    this.write(frameOf('ACK', { id }));
  }

  sayGoodbye(): void {
    this.write(frameOf('DISCONNECT', { receipt: 'goodbye' }));
  }

  protected send(receipt: number, key: string, body: Buffer): void {
    this.write(frameOf('SEND', { destination: `/topic/${key}`, persistent: true, receipt }, body));
  }

  protected receive(chunk: Buffer): void {
    for (const { command, headers, body } of this.reader.push(chunk)) {
      if (command === 'CONNECTED') this.isReady = true;
      if (command === 'MESSAGE') this.listener.onDelivered(body, headers.ack);
      if (command !== 'RECEIPT') continue;
      if (headers['receipt-id'] === 'goodbye') this.isDismissed = true;
      else this.confirm(Number(headers['receipt-id']));
    }
  }
}

export class Amqp10Client extends Client {
  private readonly reader = new amqp10.FrameReader();
  private received = 0;
  private hasSaidGoodbye = false;

  constructor(run: Run, socket: Duplex, vhost: string) {
    super(run, socket);
    this.write(
      ...amqp10.saslFrames('PLAIN', `\0${LOGIN.username}\0${LOGIN.password}`),
      ...amqp10.openFrames({ hostname: `vhost:${vhost}` }),
      // Deliveries are numbered from 1.
      amqp10.frame('begin', { ...amqp10.BEGIN, 'next-outgoing-id': 1 }),
      amqp10.senderFrame(0, undefined),
    );
  }

  subscribe(queue: string): void {
    this.write(amqp10.receiverFrame(1, `/queues/${queue}`), this.credit());
  }

  ack(first: number | string): void {
    const accepted = { role: true, first, settled: true, state: amqp10.make('accepted') };
    this.write(amqp10.frame('disposition', accepted), this.credit());
  }

  sayGoodbye(): void {
    this.hasSaidGoodbye = true;
    this.write(amqp10.frame('close'));
  }

  protected send(number: number, key: string, body: Buffer): void {
    const transfer = {
      handle: 0,
      'delivery-id': number,
      'delivery-tag': Buffer.from(String(number)),
      'message-format': 0,
    };
    const parts = { header: { durable: true }, properties: { to: `/exchanges/${EXCHANGE}/${key}` }, data: [body] };
    this.write(amqp10.frame('transfer', transfer, amqp10.message(parts)));
  }

  protected receive(chunk: Buffer): void {
    for (const { performative: fields, payload } of this.reader.push(chunk)) {
      if (fields?.name === 'flow') this.isReady = true;
      if (fields?.name === 'close') this.isDismissed = this.hasSaidGoodbye && !fields.composite(0);
      // A link or a session that the broker has ended is not made again.
      if (fields?.name === 'detach' || fields?.name === 'end') this.socket.destroy();
      if (fields?.name === 'transfer') {
        this.received++;
        this.listener.onDelivered(dataOf(payload), fields.number(1) as number);
      }
      if (fields?.name !== 'disposition') continue;
      const first = fields.number(1) as number;
      for (let number = first; number <= (fields.number(2) ?? first); number++)
        this.confirm(number, fields.composite(4)?.name === 'accepted');
    }
  }

  private credit(): Buffer {
    return amqp10.frame('flow', {
      ...amqp10.BEGIN,
      handle: 1,
      'delivery-count': this.received,
      'link-credit': PREFETCH,
    });
  }
}

/** The body of an AMQP 1.0 message. */
function dataOf(message: Buffer): Buffer {
  const sections = new Decoder(message, 0, message.length);
  for (;;) {
    const [name, section] = [readDescriptor(sections), sections.value()];
    if (name === 'data') return section.value;
  }
}

export class MqttClient extends Client {
  /** The retained messages that it was sent, by topic. */
  readonly retained = new Map<string, Buffer>();
  private readonly parser = mqttPacket.parser({ protocolVersion: 5 }).on('packet', (packet) => this.hear(packet));

  constructor(run: Run, socket: Duplex, vhost: string, connect: Partial<IConnectPacket>) {
    super(run, socket);
    const login = { username: `${vhost}:${LOGIN.username}`, password: Buffer.from(LOGIN.password) };
    this.writePacket({ cmd: 'connect', protocolVersion: 5, clientId: '', keepalive: 0, ...login, ...connect });
  }

  /** A session has a queue of its own, so this takes a topic. */
  subscribe(topic: string): void {
    this.writePacket({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic, qos: 1 }] });
  }

  retain(id: number, topic: string, body: Buffer): void {
    this.send(this.number(id), topic, body, true);
  }

  ack(messageId: number | string): void {
    this.writePacket({ cmd: 'puback', messageId: Number(messageId), reasonCode: 0 });
  }

  sayGoodbye(): void {
    this.writePacket({ cmd: 'disconnect', reasonCode: 0 });
  }

  protected send(messageId: number, topic: string, payload: Buffer, retain = false): void {
    this.writePacket({ cmd: 'publish', qos: 1, dup: false, messageId, topic, payload, retain });
  }

  protected receive(chunk: Buffer): void {
    this.parser.parse(chunk);
  }

  private hear(packet: Packet): void {
    if (packet.cmd === 'connack') this.isReady = packet.reasonCode === 0;
    if (packet.cmd === 'puback') this.confirm(packet.messageId as number, (packet.reasonCode ?? 0) < 0x80);
    if (packet.cmd !== 'publish') return;
    if (packet.retain) this.retained.set(packet.topic, packet.payload as Buffer);
    else this.listener.onDelivered(packet.payload as Buffer, packet.messageId as number);
  }

  private writePacket(packet: Packet): void {
    this.write(mqttPacket.generate(packet, { protocolVersion: 5 }));
  }
}
