// Publishes and consumes numbered, confirmed messages in one vhost. Clients reconnect to any node when they are cut
// off.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ConfirmChannel, connect } from 'amqplib';
import { until } from './until.ts';

const WINDOW = 100;
const BURST = 5;
const BURST_EVERY_MS = 20;
const BODY_BYTES = 200;

/** Each message goes to `live`, which is consumed all the time, and to `kept`, which is read only at the end. */
export class Traffic {
  readonly confirmed: number[] = [];
  lastPublished = 0;
  connections = 0;
  private readonly consumed = new Set<number>();
  private isPublishing = true;
  private isOver = false;
  private readonly clients: Promise<void>[];

  constructor(private readonly urls: string[]) {
    this.clients = [
      this.keepConnected((channel, isUp) => this.publish(channel, isUp)),
      this.keepConnected((channel, isUp) => this.consume(channel, isUp)),
    ];
  }

  /** Resolves when a message that is published after this call has been confirmed. */
  untilConfirmed(): Promise<void> {
    const { lastPublished } = this;
    return until('messages are confirmed', () => (this.confirmed.at(-1) ?? 0) > lastPublished);
  }

  /** Throws if a confirmed message is lost, out of order or duplicated in its queue. */
  async finish(): Promise<void> {
    this.isPublishing = false;
    await until('the consumer has every confirmed message', () =>
      this.confirmed.every((number) => this.consumed.has(number)),
    );
    await this.stop();
    const kept = await this.readKept();
    assert.deepEqual(
      kept,
      [...new Set(kept)].sort((a, b) => a - b),
      'messages are out of order, or doubled',
    );
    const present = new Set(kept);
    assert.deepEqual(
      this.confirmed.filter((number) => !present.has(number)),
      [],
      'confirmed messages are lost',
    );
  }

  async stop(): Promise<void> {
    this.isOver = true;
    await Promise.all(this.clients);
  }

  private async keepConnected(work: (channel: ConfirmChannel, isUp: () => boolean) => Promise<void>): Promise<void> {
    while (!this.isOver) {
      await this.visit(work).catch(() => sleep(50));
    }
  }

  private async visit(work: (channel: ConfirmChannel, isUp: () => boolean) => Promise<void>): Promise<void> {
    const url = this.urls[this.connections++ % this.urls.length];
    const connection = await connect(`${url}?heartbeat=2`, { noDelay: true, timeout: 3000 });
    let isUp = true;
    connection.on('error', () => {}).on('close', () => (isUp = false));
    const channel = (await connection.createConfirmChannel()).on('error', () => {});
    for (const queue of ['live', 'kept']) {
      await channel.assertQueue(queue);
      await channel.bindQueue(queue, 'amq.fanout', '');
    }
    await work(channel, () => isUp && !this.isOver);
    await connection.close();
  }

  private async publish(channel: ConfirmChannel, isUp: () => boolean): Promise<void> {
    let unconfirmed = 0;
    for (; isUp(); await sleep(BURST_EVERY_MS)) {
      for (let sent = 0; sent < BURST && unconfirmed < WINDOW && this.isPublishing; sent++) {
        const number = ++this.lastPublished;
        unconfirmed++;
        channel.publish(
          'amq.fanout',
          '',
          Buffer.from(String(number).padEnd(BODY_BYTES)),
          { persistent: true },
          (error) => {
            unconfirmed--;
            if (!error) this.confirmed.push(number);
          },
        );
      }
    }
  }

  private async consume(channel: ConfirmChannel, isUp: () => boolean): Promise<void> {
    await channel.prefetch(50);
    await channel.consume('live', (message) => {
      if (!message) return;
      this.consumed.add(Number(message.content));
      channel.ack(message);
    });
    while (isUp()) await sleep(BURST_EVERY_MS);
  }

  private async readKept(): Promise<number[]> {
    const connection = await connect(this.urls[0] as string);
    const channel = await connection.createChannel();
    const { messageCount } = await channel.checkQueue('kept');
    const numbers: number[] = [];
    await channel.consume('kept', (message) => numbers.push(Number(message?.content)), { noAck: true });
    await until('as many have come as were counted', () => numbers.length === messageCount);
    await connection.close();
    return numbers;
  }
}
