import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Content } from '../../src/codec/frame-writer.ts';
import { segmentPartOf, VhostKeys } from '../../src/store/keys.ts';
import { Actor } from './actor.ts';
import { Disk } from './disk.ts';
import { Model, type Sighting } from './model.ts';
import { Random } from './random.ts';
import { CRASHES_PER_SEED, MEMORIES, Run } from './run.ts';
import { ALL_QUEUES, declareAll, MAX_DELAY_MS, QUEUES } from './scenery.ts';
import { type Counts, Worker } from './workload.ts';

export type Report = Counts & { crashes: number; cleanStops: number; failedWrites: number; recovered: number };

/** One life of a store: random work and a stop, again and again. Throws at the first broken promise. */
export async function simulate(seed: number, { honoursSync = true } = {}): Promise<Report> {
  const random = new Random(seed);
  const model = new Model();
  const report = { published: 0, confirmed: 0, delivered: 0, deadLetters: 0, commits: 0 } as Report;
  Object.assign(report, { crashes: 0, cleanStops: 0, failedWrites: 0, recovered: 0 });
  let disk = new Disk(random, honoursSync);
  let nowMs = 1_000_000;

  while (report.crashes < CRASHES_PER_SEED) {
    const run = await Run.start(disk, nowMs, random.pick(MEMORIES));
    const workers = await work(run, model, random, report);
    const isClean = random.oneIn(5);
    if (isClean) await stopCleanly(run, workers, model);
    for (const worker of workers) worker.actor.isOpen = false;
    const remains = disk.powerCut();
    report[isClean ? 'cleanStops' : 'crashes']++;
    report.failedWrites += disk.failedWrites;
    nowMs = run.clock.nowMs() + random.pick([0, 0, 2000]);

    // A copy is emptied for the check, so the original goes on with its backlog.
    const everything = await drain(await Run.start(remains(), nowMs, random.pick(MEMORIES)));
    model.recover(everything);
    report.recovered += everything.length;
    disk = remains();
  }
  return report;
}

async function work({ broker, disk, clock }: Run, model: Model, random: Random, counts: Counts): Promise<Worker[]> {
  await declareAll(new Actor(broker, () => {}));
  const hire = (place: number) => new Worker(broker, place === 0, model, random, counts);
  const workers = [0, 1, 2].map(hire);
  const retired: Worker[] = [];
  const hurry = random.pick([2, 4, 12]);
  for (let steps = random.pick([10, 60, 150, 250]); steps > 0; steps--) {
    const place = random.below(workers.length);
    if (random.oneIn(60)) {
      workers[place].quit();
      retired.push(workers[place]);
      workers[place] = hire(place);
    }
    workers[place].step([...workers, ...retired]);
    if (random.oneIn(disk.failsWrites ? 12 : 100)) disk.failsWrites = !disk.failsWrites;
    if (random.oneIn(20)) await clock.advance(random.below(1500));
    if (random.oneIn(hurry)) await nextTurn();
  }
  return workers;
}

async function stopCleanly(run: Run, workers: Worker[], model: Model): Promise<void> {
  run.disk.failsWrites = false;
  await run.clock.advance(1000, run.rest);
  run.broker.freeze();
  for (const { actor } of workers) actor.client.outbox.delivering = false;
  for (const { actor } of workers) actor.close();
  const onSynced = model.barrier();
  await run.broker.close();
  onSynced();
}

/** Takes every message out, checking on the way that counts are true and that nothing is left behind. */
async function drain(run: Run): Promise<Sighting[]> {
  const { broker, clock, disk } = run;
  const sightings: Sighting[] = [];
  let queue = '';
  let left = 0;
  const actor = new Actor(broker, (method, content) => {
    if (method.name === 'queue.declare-ok') left = method.messageCount;
    if (method.name === 'basic.get-empty') assert.equal(left--, 0, `${queue} counted messages that it did not have`);
    if (method.name !== 'basic.get-ok') return;
    assert.equal(method.messageCount, --left, `${queue} miscounts`);
    sightings.push({ queue, content: content as Content, redelivered: method.redelivered });
  });
  for (queue of ALL_QUEUES.filter((name) => !QUEUES[name]?.transient)) {
    if (QUEUES[queue]?.delayed) await clock.advance(MAX_DELAY_MS, run.rest);
    await actor.do('queue.declare', { queue, passive: true });
    while (left >= 0) await actor.do('basic.get', { queue, noAck: true });
  }
  await run.rest();

  const keys = new VhostKeys(1);
  const isIn = (key: Buffer, area: 'bodies' | 'messages' | 'releases') =>
    key.compare(keys.area(area).gte) >= 0 && key.compare(keys.area(area).lt) < 0;
  const litter = disk.keys.filter(
    (key) => isIn(key, 'bodies') || isIn(key, 'releases') || (isIn(key, 'messages') && segmentPartOf(key)),
  );
  assert.deepEqual(litter, [], 'records are left of messages that are gone');
  assert.deepEqual(
    [broker.store.budget.heldBytes, broker.store.budget.windowEntries],
    [0, 0],
    'memory is still booked',
  );
  await broker.close();
  return sightings;
}
