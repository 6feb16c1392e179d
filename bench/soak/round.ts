// One round of the soak: a shape of load drawn from a seed, with a check that every confirmed message arrives.
import { setTimeout as sleep } from 'node:timers/promises';
import { stringOf } from '../../src/message/field.ts';
import { tableFrom } from '../../src/message/plain.ts';
import { Random } from '../../test/simulation/random.ts';
import type { Leveret } from '../leveret.ts';
import { type Delivery, LoadClient } from '../load-client.ts';
import { declareAll, FANOUT, namesOf } from '../overload/shape.ts';

const MAX_COPIES = 600_000;
const MAX_DELIVERED_BYTES = 1.5 * 2 ** 30;
const DEAD = 'dead';
/** A round fails if nothing arrives for this long. */
const SILENCE_MS = 60_000;

export function shapeOf(seed: number) {
  const random = new Random(seed);
  const width = random.pick([1, 3, 30, 300, 1000, 3000, 10_000]);
  const type = random.pick(['classic', 'classic', 'quorum', 'stream']);
  const fansOut = random.oneIn(2);
  const copies = fansOut ? width : 1;
  const fitting = [16, 300, 700, 4000, 9000, 100_000, 4_000_000].filter(
    (bytes) => bytes * copies < MAX_DELIVERED_BYTES / 3,
  );
  const sizes = [random.pick(fitting), random.pick(fitting)];
  const most = Math.min(MAX_COPIES, (2 * MAX_DELIVERED_BYTES) / (sizes[0] + sizes[1])) / copies;
  return {
    ...{ width, type, fansOut, sizes },
    messages: Math.max(2, Math.floor(most * random.pick([0.1, 0.4, 1]))),
    readers: Math.min(width, random.pick([1, 4, 40])),
    prefetch: random.pick(type === 'stream' ? [10, 300] : [0, 1, 10, 300]),
    readsAtOnce: random.oneIn(2),
    ttlMs: type !== 'stream' && random.oneIn(4) ? random.pick([1, 1000]) : undefined,
    rejectsOneIn: type !== 'stream' && random.oneIn(4) ? 7 : undefined,
    stop: random.pick(['none', 'restart', 'kill', 'kill']),
    stopAfterMs: random.pick([200, 1000, 3000]),
  };
}

export class Round {
  private readonly queues: string[];
  private readonly copies: number;
  /** By message, and then by queue. */
  private readonly seen: Uint8Array;
  private seenCount = 0;
  private doubleCount = 0;
  private clients: LoadClient[] = [];

  constructor(
    private readonly leveret: Leveret,
    private readonly shape: ReturnType<typeof shapeOf>,
  ) {
    this.queues = namesOf(shape.width);
    this.copies = shape.fansOut ? shape.width : 1;
    this.seen = new Uint8Array(shape.messages * this.copies);
  }

  /** Returns how many copies arrived. Throws if one is missing, or doubled without a stop. */
  async run(): Promise<number> {
    const { shape, leveret } = this;
    await this.declare();
    if (shape.readsAtOnce) await this.startReaders();
    let publisher = await this.open();
    const publishing = this.publish(publisher, 0);
    if (shape.stop !== 'none') {
      publishing.catch(() => {});
      await sleep(shape.stopAfterMs);
      await (shape.stop === 'kill' ? leveret.killAndRestart() : leveret.restart());
      this.closeClients();
      // Only what was not confirmed is sent again, so a confirmed message that is lost never arrives.
      const { confirmed } = publisher;
      publisher = await this.open();
      if (shape.readsAtOnce) await this.startReaders();
      await this.publish(publisher, confirmed);
    } else {
      await publishing;
    }
    if (!shape.readsAtOnce) await this.startReaders();
    await this.untilAllArrived();
    if (shape.stop === 'none' && this.doubleCount > 0) throw new Error(`${this.doubleCount} copies came twice`);
    this.closeClients();
    await (await this.open()).sendAll([...this.queues, DEAD], 'queue.delete', (queue) => ({ queue }));
    this.closeClients();
    return this.seenCount;
  }

  private async open(): Promise<LoadClient> {
    const client = await LoadClient.open(this.leveret.url);
    this.clients.push(client);
    return client;
  }

  private closeClients(): void {
    for (const client of this.clients.splice(0)) client.destroy();
  }

  private async declare(): Promise<void> {
    const { type, ttlMs, fansOut } = this.shape;
    const client = await this.open();
    const deadLetters = type !== 'stream' && { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': DEAD };
    await declareAll(client, [DEAD]);
    await declareAll(client, this.queues, { 'x-queue-type': type, 'x-message-ttl': ttlMs, ...deadLetters });
    if (fansOut) await client.sendAll(this.queues, 'queue.bind', (queue) => ({ queue, ...FANOUT }));
  }

  private async publish(client: LoadClient, from: number): Promise<void> {
    const { messages, sizes, fansOut, width } = this.shape;
    const bodies = sizes.map((bytes) => Buffer.alloc(bytes, 'soak'));
    await client.repeat(messages - from, (index) => {
      const number = from + index;
      const body = bodies[number % 2];
      body.writeUInt32BE(number);
      client.publish(fansOut ? FANOUT : { routingKey: this.queues[number % width] }, body);
    });
    await client.untilConfirmed();
  }

  private async startReaders(): Promise<void> {
    const { readers, prefetch, type } = this.shape;
    for (let reader = 0; reader <= readers; reader++) {
      const client = await this.open();
      const queues = reader < readers ? this.queues.filter((_, number) => number % readers === reader) : [DEAD];
      const given = tableFrom(type === 'stream' && reader < readers ? { 'x-stream-offset': 'first' } : {});
      client.onDelivery = (delivery) => this.receive(client, delivery);
      await client.call('basic.qos', { prefetchCount: reader < readers ? prefetch : 500 });
      await client.sendAll(queues, 'basic.consume', (queue) => ({ queue, consumerTag: queue, arguments: given }));
    }
  }

  private receive(client: LoadClient, { method: { consumerTag, deliveryTag }, properties, body }: Delivery): void {
    const { rejectsOneIn, sizes, fansOut } = this.shape;
    if (consumerTag !== DEAD && rejectsOneIn && deliveryTag % rejectsOneIn === 0) {
      client.send('basic.reject', { deliveryTag });
      return;
    }
    const queue = consumerTag === DEAD ? stringOf(properties?.headers?.get('x-first-death-queue')) : consumerTag;
    const number = body?.readUInt32BE() as number;
    client.send('basic.ack', { deliveryTag });
    // A body of another length counts as missing.
    if (body?.length !== sizes[number % 2]) return;
    const place = number * this.copies + (fansOut ? Number(queue?.slice(1)) : 0);
    if (this.seen[place]) this.doubleCount++;
    else this.seenCount++;
    this.seen[place] = 1;
  }

  private async untilAllArrived(): Promise<void> {
    const activity = (): number => this.seenCount + this.doubleCount;
    for (let [before, silentMs] = [-1, 0]; this.seenCount < this.seen.length; await sleep(50)) {
      silentMs = activity() === before ? silentMs + 50 : 0;
      before = activity();
      if (silentMs > SILENCE_MS || this.clients.some(({ wire }) => wire.closed)) {
        throw new Error(`${this.seen.length - this.seenCount} of ${this.seen.length} copies have not arrived`);
      }
    }
  }
}
