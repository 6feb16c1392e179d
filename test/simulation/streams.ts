import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Broker } from '../../src/core/broker/broker.ts';
import type { Content } from '../../src/message/content.ts';
import { field, integerOf, stringOf, tableOf } from '../../src/message/field.ts';
import { headersOf, type Message } from '../../src/message/message.ts';
import { Actor } from './actor.ts';
import { Disk } from './disk.ts';
import { Random } from './random.ts';
import { CRASHES_PER_SEED, MEMORIES, Run } from './run.ts';
import { type Reader, type Reading, StreamModel } from './stream-model.ts';

const GROUPS = ['billing', 'audit'];
const KEYS = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];
const ARGUMENTS = tableOf({ 'x-queue-type': field.string('stream'), 'x-partitions': field.long(3) });

type Report = Record<'published' | 'confirmed' | 'delivered' | 'joined' | 'died' | 'crashes' | 'failedWrites', number>;

interface World {
  readonly model: StreamModel;
  readonly random: Random;
  readonly report: Report;
}

/** Simulates one partitioned stream, whose group members join and die while the broker crashes. */
export async function simulateStreams(seed: number, { honoursSync = true } = {}): Promise<Report> {
  const report = { published: 0, confirmed: 0, delivered: 0, joined: 0, died: 0, crashes: 0, failedWrites: 0 };
  const world = { model: new StreamModel(), random: new Random(seed), report };
  const { model, random } = world;
  let disk = new Disk(random, honoursSync);

  for (; report.crashes < CRASHES_PER_SEED; report.crashes++) {
    for (const actor of await work(await start(disk, random), world)) actor.isOpen = false;
    model.readers.clear();
    model.checkDeliveries();
    report.failedWrites += disk.failedWrites;
    disk = disk.powerCut()();
  }

  const run = await start(disk, random);
  for (const group of GROUPS) {
    const member = new Member(run.broker, group, world);
    for (await run.rest(); member.held.size > 0; await run.rest()) while (member.held.size > 0) member.answer('ack');
    member.die();
    model.checkDeliveries();
    model.checkAllReached(group);
  }
  assert.equal(run.broker.store.budget.heldBytes, 0, 'memory is still booked');
  await run.broker.close();
  report.confirmed = model.confirmed.size;
  return report;
}

async function start(disk: Disk, random: Random): Promise<Run> {
  const run = await Run.start(disk, 1_000_000, { memory: random.pick(MEMORIES) });
  await new Actor(run.broker, () => {}).do('queue.declare', { queue: 'events', durable: true, arguments: ARGUMENTS });
  return run;
}

/** Returns the clients that are still connected. */
async function work({ broker, disk, clock }: Run, world: World): Promise<Actor[]> {
  const { random } = world;
  const publisher = new Publisher(broker, world);
  const members: Member[] = [];
  const hurry = random.pick([2, 4, 12]);
  for (let steps = random.pick([30, 150, 400]); steps > 0; steps--) {
    const roll = random.below(100);
    if (roll < 25) publisher.publish();
    else if (roll < 31 || members.length === 0) members.push(new Member(broker, random.pick(GROUPS), world));
    else if (roll < 35) members.splice(random.below(members.length), 1)[0].die();
    else if (roll < 36) random.pick(members).cancel();
    else random.pick(members).answer(random.oneIn(12) ? random.pick(['requeue', 'reject']) : 'ack');
    if (random.oneIn(disk.failsWrites ? 12 : 150)) disk.failsWrites = !disk.failsWrites;
    if (random.oneIn(20)) await clock.advance(random.below(1500));
    if (random.oneIn(hurry)) await nextTurn();
  }
  return [publisher, ...members].map(({ actor }) => actor);
}

class Publisher {
  readonly actor: Actor;
  /** Message ids, indexed by delivery tag minus one. */
  private readonly ids: number[] = [];

  constructor(
    broker: Broker,
    private readonly world: World,
  ) {
    this.actor = new Actor(broker, (method) => {
      if (method.name !== 'basic.ack') return;
      for (const id of this.ids.slice(0, method.deliveryTag)) world.model.confirmed.add(id);
    });
    this.actor.do('confirm.select');
  }

  publish(): void {
    const { random, report } = this.world;
    const headers = tableOf({ 'x-partition-key': field.string(random.pick(KEYS)), id: field.long(++report.published) });
    this.ids.push(report.published);
    this.actor.publish({ routingKey: 'events' }, { headers }, Buffer.alloc(random.pick([0, 20, 20, 3000, 9000])));
  }
}

class Member implements Reader {
  readonly actor: Actor;
  readonly held = new Map<number, Reading>();

  constructor(
    broker: Broker,
    readonly group: string,
    private readonly world: World,
  ) {
    world.report.joined++;
    world.model.readers.add(this);
    this.actor = new Actor(broker, (method, content) => {
      if (method.name === 'basic.deliver') this.receive(method.deliveryTag, content as Content);
    });
    const given = tableOf({ 'x-stream-group': field.string(group), 'x-stream-offset': field.string('first') });
    this.actor.do('basic.qos', { prefetchCount: world.random.pick([1, 3, 20]) });
    this.actor.do('basic.consume', { queue: 'events', consumerTag: 'member', arguments: given });
  }

  answer(verdict: string): void {
    if (this.held.size === 0) return;
    // Any other command ends a run of acks first, which may deliver more. The model must see that in its order.
    if (verdict !== 'ack') this.actor.do('channel.flow', { active: true });
    const [deliveryTag, reading] = this.world.random.pick([...this.held].slice(0, 3));
    this.held.delete(deliveryTag);
    if (verdict !== 'requeue') this.world.model.finish(this.group, reading);
    if (verdict === 'ack') this.actor.do('basic.ack', { deliveryTag });
    else this.actor.do('basic.reject', { deliveryTag, requeue: verdict === 'requeue' });
  }

  cancel(): void {
    this.actor.do('basic.cancel', { consumerTag: 'member' });
  }

  die(): void {
    this.world.report.died++;
    this.world.model.readers.delete(this);
    this.actor.close();
  }

  private receive(deliveryTag: number, content: Content): void {
    const headers = headersOf(content as Message);
    const [partition, offset, id] = ['x-stream-partition', 'x-stream-offset', 'id'].map(
      (name) => integerOf(headers.get(name)) as number,
    );
    const reading = { partition, offset, id, key: stringOf(headers.get('x-partition-key')) as string };
    this.world.model.deliver(this, reading);
    this.world.report.delivered++;
    this.held.set(deliveryTag, reading);
  }
}
