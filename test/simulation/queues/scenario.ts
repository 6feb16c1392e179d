import assert from 'node:assert/strict';
import { WorkQueue } from '../../../src/core/queue/work-queue.ts';
import { MAX_SEGMENT_ENTRIES } from '../../../src/storage/queues/segment-format.ts';
import { Actor } from '../actor.ts';
import type { Run } from '../run.ts';
import { copyOf, type Scenario, type StoreCheck, type World } from '../scenario.ts';
import { checkExpiry, checkNothingIsLeft, drain } from './drain.ts';
import { Jobs } from './jobs.ts';
import { ExpectedLosses } from './losses.ts';
import { Model } from './model.ts';
import { Operator } from './operator.ts';
import { declareAll, LOSSY } from './topology.ts';
import { type Context, Worker } from './worker.ts';

const BURST = 80;

/**
 * Classic and quorum queues of many kinds, with clients of AMQP 0-9-1, an operator and the toolbox's jobs. The clients
 * have no sockets, so the model knows just when each command takes effect.
 */
export class QueueScenario implements Scenario {
  private readonly model: Model;
  private readonly operator: Operator;
  private readonly counts;
  private context!: Context;
  private jobs!: Jobs;
  /** The first uses transactions. */
  private workers: Worker[] = [];

  constructor(private readonly world: World) {
    this.model = new Model(world.version);
    this.counts = world.counts.declare(
      ...(['published', 'confirmed', 'delivered', 'deadLetters', 'commits', 'purges', 'deletions'] as const),
      ...(['policies', 'imports', 'backlogs', 'dropped', 'recovered', 'damages'] as const),
    );
    this.operator = new Operator(this.counts);
  }

  async begin(run: Run): Promise<void> {
    const { world, model, counts } = this;
    this.context = { run, model, counts, losses: new ExpectedLosses(run), random: world.random };
    this.jobs = new Jobs(this.context, world);
    await declareAll(new Actor(run));
    this.workers = [true, false, false].map((transactional) => new Worker(this.context, transactional));
  }

  step(): void {
    const { workers, context } = this;
    const { run, random, losses } = context;
    const place = random.below(workers.length);
    if (random.oneIn(60) && !workers[place].actor.isBusy) {
      workers[place].quit();
      workers[place] = new Worker(context, place === 0);
    }
    workers[place].step(workers);
    if (random.oneIn(300)) this.publishBurst(workers[place]);
    if (random.oneIn(20)) this.operator.step(run, random);
    if (random.oneIn(12)) this.jobs.step();
    run.observe(() => losses.check());
  }

  async finish(): Promise<void> {
    for (const worker of this.workers) worker.quit();
    const worker = new Worker(this.context, false);
    this.workers = [worker];
    await this.countDropped(worker);
    await this.purgeBehindDelivery(worker);
  }

  async beforeStop(): Promise<void> {
    if (this.world.random.oneIn(2)) await checkExpiry(this.context.run);
  }

  stepDuringStop(): void {
    this.world.random.pick(this.workers).stepDuringStop();
  }

  noteCleanStop(): void {
    this.model.barrier()();
  }

  snapshot(): StoreCheck {
    const [model, operator] = [copyOf(this.model), copyOf(this.operator)];
    return (run) => this.check(run, model, operator);
  }

  readonly recover: StoreCheck = (run) => this.check(run, this.model, this.operator);

  async checkDamaged(run: Run, errors: string[]): Promise<void> {
    const miscounts: string[] = [];
    const everything = await drain(run, (text) => miscounts.push(text));
    if (errors.length === 0) assert.deepEqual(miscounts, []);
    this.model.checkDamaged(everything, errors.length > 0);
    this.counts.damages++;
  }

  private async check(run: Run, model: Model, operator: Operator): Promise<void> {
    const queues = [...run.broker.vhost('/').queues.values()].filter((queue) => queue instanceof WorkQueue);
    this.counts.backlogs += queues.filter(({ readyCount }) => readyCount >= BURST / 2).length;
    operator.recover(run.broker);
    await checkExpiry(run);
    const everything = await drain(run);
    checkNothingIsLeft(run);
    model.recover(everything);
    this.counts.recovered += everything.length;
  }

  /** Makes a backlog that is far longer than a small window, and now and then longer than a segment. */
  private publishBurst(worker: Worker): void {
    const { random, isDeep } = this.world;
    const queue = random.pick(['plain', 'ranked', 'quorum', 'expiring']);
    const count = isDeep && random.oneIn(2) ? MAX_SEGMENT_ENTRIES + BURST : BURST;
    for (let left = count; left > 0 && !worker.actor.isBusy; left--) worker.publish(queue, 100);
  }

  private async countDropped({ actor }: Worker): Promise<void> {
    const { model, losses } = this.context;
    await this.untilDone(actor.do('queue.purge', { queue: LOSSY }));
    const vanished = model.keptIn(LOSSY).length;
    losses.checkDropped(vanished);
    this.counts.dropped += vanished;
  }

  /** Random steps seldom leave a purge unswept at a stop while an earlier message is still unacknowledged. */
  private async purgeBehindDelivery(worker: Worker): Promise<void> {
    const { broker, disk } = this.context.run;
    for (let count = 0; count < 6; count++) worker.publish('plain');
    await broker.store.journal.flush();
    await this.untilDone(worker.get('plain', false));
    disk.hasSlowReads = true;
    worker.clear([worker], 'plain');
    await broker.store.journal.flush();
  }

  private async untilDone(command: Promise<void> | undefined): Promise<void> {
    const { run } = this.context;
    await run.rest();
    // A read that met the reopening of the database waits for its retry.
    if (run.broker.store.health.failingReads.size > 0) await run.clock.advance(1000);
    await command;
  }
}
