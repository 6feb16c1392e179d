import assert from 'node:assert/strict';
import type { VirtualHost } from '../../../src/core/vhost/vhost.ts';
import type { Content } from '../../../src/message/content.ts';
import { Actor } from '../actor.ts';
import { bodyIn } from '../body.ts';
import type { Run } from '../run.ts';
import { copyOf, type Scenario, type StoreCheck, type World } from '../scenario.ts';
import type { MqttClient } from './clients.ts';
import type { Context } from './context.ts';
import { Model } from './model.ts';
import { Retained } from './retained.ts';
import { Rights } from './rights.ts';
import { Server } from './server.ts';
import { declareAll, declareQueue, FAR, KEYS, keyBoundTo, PLACES, type Place, ROUTES } from './topology.ts';
import { WILL_DELAY_MS, Wills } from './wills.ts';
import { Worker } from './worker.ts';

/** A link's longest back-off, and a second for the retry of a read. */
const RECOVERY_MS = 31_000;
/** Far more rounds of deliveries and acknowledgements than any backlog takes. */
const MAX_ROUNDS = 200;
const DELETED_QUEUES: Place[] = [...ROUTES.here, ...ROUTES.within, ...ROUTES.out];

/**
 * Clients of MQTT, STOMP and AMQP 1.0, and shovels within and between two vhosts. Meanwhile their user loses rights, and
 * queues and a vhost are deleted and made again.
 */
export class ProtocolScenario implements Scenario {
  private readonly model = new Model();
  private readonly retained = new Retained();
  private readonly counts;
  private context!: Context;
  private wills!: Wills;
  /** One for each route. */
  private workers: Worker[] = [];
  private retainer: MqttClient | undefined;

  constructor(private readonly world: World) {
    this.counts = world.counts.declare(
      ...(['shovelledWithin', 'shovelledBetween', 'retained', 'willsPublished'] as const),
      ...(['rightsTaken', 'queueDeletions', 'vhostDeletions', 'catchUps', 'recovered'] as const),
    );
  }

  async begin(run: Run): Promise<void> {
    this.context = { ...this.world, run, model: this.model, server: new Server(run), rights: new Rights(run) };
    this.wills = new Wills(this.context);
    this.retainer = undefined;
    declareAll(run);
    for (const vhost of run.broker.vhosts.all) this.watchArrivals(vhost);
    await run.broker.store.journal.flush();
    this.workers = KEYS.map((key) => new Worker(this.context, key));
  }

  step(): void {
    const { workers, context } = this;
    const { random } = context;
    const place = random.below(workers.length);
    const roll = random.below(200);
    if (random.oneIn(25)) this.restore();
    if (!workers[place].isConnected) workers[place] = new Worker(context, KEYS[place]);
    else if (roll < 155) workers[place].step();
    else if (roll < 163) workers[place].leave();
    else if (roll < 180) this.retain();
    else if (roll < 195) this.wills.step();
    else if (roll < 198) this.deleteQueue(random.pick(DELETED_QUEUES));
    else if (roll < 199) this.deleteVhost();
    else this.takeRight();
  }

  /** Once the troubles are over, every publish is confirmed, and every message reaches a consumer. */
  async finish(): Promise<void> {
    const { context } = this;
    const { run, model } = context;
    this.restore();
    await run.jumpPastLatest(WILL_DELAY_MS);
    await run.wait(RECOVERY_MS);
    for (const worker of this.workers) {
      worker.checkAllConfirmed();
      worker.leave();
    }
    await run.rest();
    this.workers = KEYS.map((key) => new Worker(context, key));
    for (let round = 0; round < MAX_ROUNDS; round++) {
      await run.rest();
      if (this.workers.filter((worker) => worker.ack()).length === 0) break;
    }
    model.checkAllDelivered();
    for (const { vhost, queue } of PLACES)
      assert.equal(run.broker.vhost(vhost).anyQueue(queue).messageCount, 0, `messages are stuck in ${queue}`);
    this.counts.catchUps++;
  }

  beforeStop(): Promise<void> {
    return this.context.server.links.close();
  }

  stepDuringStop(): void {
    this.world.random.pick(this.workers).step();
  }

  noteCleanStop(): void {
    this.wills.noteCleanStop();
  }

  snapshot(): StoreCheck {
    const [model, retained] = [copyOf(this.model), copyOf(this.retained)];
    return (run) => this.check(run, model, retained);
  }

  readonly recover: StoreCheck = (run) => this.check(run, this.model, this.retained);

  private async check(run: Run, model: Model, retained: Retained): Promise<void> {
    declareAll(run);
    await run.jumpPastLatest(WILL_DELAY_MS);
    const everything: { queue: string; body: Buffer }[] = [];
    for (const place of PLACES) everything.push(...(await drain(run, place)));
    model.recover(everything);
    this.counts.recovered += everything.length;
    await retained.recover(run, new Server(run));
  }

  /** Only the broker knows how far a message has come, and so whether a deletion takes it along. */
  private watchArrivals({ dispatcher }: VirtualHost): void {
    const { run, model, rights } = this.context;
    const { wills, counts } = this;
    const enqueue = dispatcher.enqueue.bind(dispatcher);
    dispatcher.enqueue = (message, sinks, ...rest) => {
      run.observe(() => {
        const place = PLACES.find(({ queue }) => queue === sinks[0]?.name);
        if (!place) return;
        const sent = model.recognise(bodyIn(message));
        const [source] = ROUTES[sent.key];
        model.noteArrival(sent, place.queue);
        rights.checkArrival(sent);
        wills.checkArrival(sent);
        if (place !== source) counts[place.vhost === source.vhost ? 'shovelledWithin' : 'shovelledBetween']++;
        if (sent.key === 'wills') counts.willsPublished++;
      });
      return enqueue(message, sinks, ...rest);
    };
  }

  private retain(): void {
    const { server, random } = this.context;
    if (!this.retainer?.socket.writable) {
      this.retainer = server.mqtt('/', { clientId: 'retainer' });
      this.retainer.listener.onConfirmed = (id) => {
        this.retained.confirm(id);
        this.counts.retained++;
      };
    }
    this.retained.publish(this.retainer, random);
  }

  private takeRight(): void {
    const { rights, random } = this.context;
    if (rights.missing) return;
    rights.takeAway(random);
    this.counts.rightsTaken++;
  }

  /** A shovel's destination may stay missing. Any other queue is made again at once, or publishes would reach none. */
  private deleteQueue(place: Place): void {
    const { run, model, random } = this.context;
    if (!run.broker.vhosts.find(place.vhost)) return;
    const actor = new Actor(run, undefined, place.vhost);
    const onSynced = model.empty([place]);
    actor.do('queue.delete', { queue: place.queue, nowait: true });
    actor.close();
    run.whenSynced(onSynced);
    if (keyBoundTo(place) || random.oneIn(3)) declareQueue(run, place);
    this.counts.queueDeletions++;
  }

  private deleteVhost(): void {
    const { run, model, random } = this.context;
    const vhost = run.broker.vhosts.find(FAR);
    if (!vhost) return;
    const onSynced = model.empty(PLACES.filter((place) => place.vhost === FAR));
    run.broker.vhosts.delete(vhost);
    if (random.oneIn(2)) this.restore();
    run.whenSynced(onSynced);
    this.counts.vhostDeletions++;
  }

  /** Gives the user its rights back, and makes what is missing. */
  private restore(): void {
    const { run, rights } = this.context;
    const known = run.broker.vhosts.all;
    declareAll(run);
    rights.noteGivenBack();
    for (const vhost of run.broker.vhosts.all) if (!known.includes(vhost)) this.watchArrivals(vhost);
  }
}

async function drain(run: Run, { vhost, queue }: Place) {
  const found: { queue: string; body: Buffer }[] = [];
  const hear = (_: unknown, content: Content | undefined) => content && found.push({ queue, body: bodyIn(content) });
  const actor = new Actor(run, hear, vhost);
  actor.do('basic.consume', { queue, noAck: true });
  await run.rest();
  actor.close();
  return found;
}
