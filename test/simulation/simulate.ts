import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Version, versionOf } from '../../src/core/version/versions.ts';
import { Actor } from './actor.ts';
import { Disk } from './disk.ts';
import { checkExpiry, checkNothingIsLeft, drain } from './drain.ts';
import { checkInvariants } from './invariants.ts';
import { Jobs } from './jobs.ts';
import { Model } from './model.ts';
import { Operator } from './operator.ts';
import { Random } from './random.ts';
import { CRASHES_PER_SEED, MEMORIES, Run } from './run.ts';
import { declareAll } from './topology.ts';
import { Worker } from './workload.ts';

/** Seeds take these in turn. */
const VERSIONS = ['4.2', '4.2', '4.3', '3.13'] as const;
/** Far enough from 1970 for the wall clock to be set back many times. */
const START_MS = 1_000_000_000_000;

/** Alternates random work with crashes and stops on one store. Throws at the first broken guarantee. */
export function simulate(seed: number, { honoursSync = true } = {}) {
  const version = versionOf(VERSIONS[seed % VERSIONS.length], { transient_nonexcl_queues: true });
  return new Simulation(new Random(seed), honoursSync, version).run();
}

class Simulation {
  private readonly model: Model;
  private readonly operator: Operator;
  private readonly jobs: Jobs;
  private readonly counts = {
    ...{ published: 0, confirmed: 0, delivered: 0, deadLetters: 0, commits: 0, purges: 0 },
    ...{ crashes: 0, cleanStops: 0, failedWrites: 0, recovered: 0, damages: 0 },
  };

  constructor(
    private readonly random: Random,
    private readonly honoursSync: boolean,
    private readonly version: Version,
  ) {
    this.model = new Model(version);
    this.operator = new Operator(random);
    this.jobs = new Jobs(random, this.model);
  }

  async run() {
    const { random, counts, operator } = this;
    let disk = new Disk(random, this.honoursSync);
    let nowMs = START_MS;
    while (counts.crashes < CRASHES_PER_SEED) {
      disk.hasSlowReads = random.oneIn(2);
      const run = await Run.start(disk, nowMs, this.pickSettings());
      const workers = await this.work(run);
      const isClean = random.oneIn(5);
      if (isClean) await this.stopCleanly(run, workers);
      for (const worker of workers) worker.actor.isOpen = false;
      const remains = disk.powerCut();
      counts[isClean ? 'cleanStops' : 'crashes']++;
      counts.failedWrites += disk.failedWrites;
      nowMs = run.wall.nowMs() + random.pick([0, 0, 2000]);
      operator.latestMs = Math.max(operator.latestMs, nowMs);

      // Copies are emptied for the checks, so the original goes on with its backlog.
      await this.checkRecovery(remains(), nowMs);
      if (random.oneIn(3)) await this.checkDamage(remains(), nowMs);
      disk = remains();
    }
    return { ...counts, ...operator.counts, ...this.jobs.counts };
  }

  private pickSettings() {
    return { version: this.version, memory: this.random.pick(MEMORIES) };
  }

  private async work(run: Run): Promise<Worker[]> {
    const { broker, disk, clock } = run;
    const { random, model, counts } = this;
    await declareAll(new Actor(broker, () => {}));
    const newWorker = (place: number) => new Worker(broker, place === 0, model, random, counts);
    const workers = [0, 1, 2].map(newWorker);
    const retired: Worker[] = [];
    const hurry = random.pick([2, 4, 12]);
    for (let steps = random.pick([10, 60, 150, 250]); steps > 0; steps--) {
      const place = random.below(workers.length);
      if (random.oneIn(60)) {
        workers[place].quit();
        retired.push(workers[place]);
        workers[place] = newWorker(place);
      }
      workers[place].step([...workers, ...retired]);
      if (random.oneIn(20)) this.operator.step(run);
      if (random.oneIn(25)) void this.jobs.start(run);
      checkInvariants(broker);
      if (random.oneIn(disk.failsWrites ? 12 : 100)) disk.failsWrites = !disk.failsWrites;
      if (random.oneIn(20)) await clock.advance(random.below(1500));
      if (random.oneIn(hurry)) await nextTurn();
    }
    if (random.oneIn(3)) {
      disk.failsWrites = false;
      for (const worker of workers) worker.quit();
      retired.push(...workers.splice(0, workers.length, newWorker(1)));
      await this.purgeBehindDelivery(run, workers[0], retired);
    }
    return workers;
  }

  /** Random steps seldom leave a purge unswept at a stop while an earlier message is still unacknowledged. */
  private async purgeBehindDelivery(
    { broker, disk, clock, rest }: Run,
    worker: Worker,
    others: Worker[],
  ): Promise<void> {
    for (let count = 0; count < 6; count++) worker.publish('plain');
    await broker.store.journal.flush().catch(() => broker.store.journal.flush());
    const getting = worker.get('plain', false);
    await rest();
    // A read that met the reopening of the database waits for its retry.
    if (broker.store.health.failingReads.size > 0) await clock.advance(1000);
    await getting;
    disk.hasSlowReads = true;
    worker.clear([worker, ...others], 'plain');
    await broker.store.journal.flush();
  }

  /** Publishes and acknowledgements go on arriving after the stop has begun. */
  private async stopCleanly(run: Run, workers: Worker[]): Promise<void> {
    const { random } = this;
    run.disk.failsWrites = false;
    if (random.oneIn(2)) await checkExpiry(run);
    await run.broker.store.journal.flush().catch(() => run.broker.store.journal.flush());
    // A write is under way when the stop begins, so that the stop has something to wait for.
    random.pick(workers).stepDuringStop();
    const closed = run.broker.close();
    for (let steps = random.pick([0, 10, 40]); steps > 0; steps--) {
      random.pick(workers).stepDuringStop();
      if (random.oneIn(4)) await nextTurn();
    }
    await closed;
    this.model.barrier()();
  }

  private async checkRecovery(disk: Disk, nowMs: number): Promise<void> {
    const run = await Run.start(disk, nowMs, this.pickSettings());
    this.operator.recover(run.broker);
    checkInvariants(run.broker);
    await checkExpiry(run);
    const everything = await drain(run, this.operator.latestMs);
    checkNothingIsLeft(run);
    await run.broker.close();
    this.model.recover(everything);
    this.counts.recovered += everything.length;
  }

  /** With a bit flipped in one record, the broker refuses to start, or reports damage, or has exactly what it had. */
  private async checkDamage(disk: Disk, nowMs: number): Promise<void> {
    const errors: string[] = [];
    this.counts.damages++;
    disk.flipBit();
    const run = await Run.start(disk, nowMs, this.pickSettings(), (_, text) => void errors.push(text)).catch((error) =>
      assert.equal(error.code, 'LEVERET_DATA_DAMAGED', error),
    );
    if (!run) return;
    const miscounts: string[] = [];
    const everything = await drain(run, this.operator.latestMs, (text) => miscounts.push(text));
    await run.broker.close();
    for (const text of errors) assert.match(text, /damaged|lost|checksum/);
    if (errors.length === 0) assert.deepEqual(miscounts, []);
    this.model.checkDamaged(everything, errors.length > 0);
  }
}
