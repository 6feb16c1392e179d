import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { VERSION_NAMES, versionOf } from '../../src/core/version/versions.ts';
import { Backup } from './backup.ts';
import { Disk, type Space } from './disk.ts';
import { checkInvariants } from './invariants.ts';
import { ProtocolScenario } from './protocols/scenario.ts';
import { QueueScenario } from './queues/scenario.ts';
import { Random } from './random.ts';
import { Run, type WallTime } from './run.ts';
import { Counts, type Scenario, type StoreCheck, type World } from './scenario.ts';
import { StreamScenario } from './streams/scenario.ts';

export const SCENARIOS = { queues: QueueScenario, streams: StreamScenario, protocols: ProtocolScenario };
export type ScenarioName = keyof typeof SCENARIOS;

const CRASHES_PER_SEED = 5;
/** Far enough from 1970 for the wall clock to be set back many times. */
const START_MS = 1_000_000_000_000;
const JUMP_MS = 8 * 3_600_000;

export const replayCommand = (name: ScenarioName, seed: number) =>
  `npm run simulate -- ${name} --seed ${seed} --crashes ${CRASHES_PER_SEED}`;

/** Resolves with how often each kind of step was taken. Throws at the first broken guarantee. */
export async function simulate(
  name: ScenarioName,
  seed: number,
  { honoursSync = true, crashes = CRASHES_PER_SEED } = {},
) {
  // Seeds take the versions in turn.
  const version = versionOf(VERSION_NAMES[seed % VERSION_NAMES.length], { transient_nonexcl_queues: true });
  const world = { random: new Random(seed), version, counts: new Counts(), isDeep: seed % 20 === 0 };
  world.counts.declare(...VERSION_NAMES)[version.name]++;
  await new Simulation(world, new SCENARIOS[name](world), honoursSync).run(crashes);
  return world.counts.byKind;
}

/** Alternates a scenario's work with crashes and stops on one store, and troubles its disk and its clock meanwhile. */
class Simulation {
  private readonly counts;
  private time: WallTime = { nowMs: START_MS, latestMs: START_MS };
  private backup: Backup | undefined;

  constructor(
    private readonly world: World,
    private readonly scenario: Scenario,
    private readonly honoursSync: boolean,
  ) {
    this.counts = world.counts.declare(
      ...(['crashes', 'cleanStops', 'diskAlarms', 'failedWrites', 'jumpsForward', 'jumpsBack'] as const),
      ...(['backupsRestored', 'backupsCutShort'] as const),
    );
  }

  async run(crashes: number): Promise<void> {
    const { world, scenario, counts } = this;
    const { random } = world;
    let disk = this.newDisk();
    while (counts.crashes < crashes) {
      disk.hasSlowReads = random.oneIn(2);
      const run = await Run.start(world, disk, this.time);
      await this.work(run);
      const isClean = random.oneIn(4);
      if (isClean) await this.stopCleanly(run);
      run.throwIfFailed();
      run.isAlive = false;
      const remains = disk.powerCut();
      counts[isClean ? 'cleanStops' : 'crashes']++;
      counts.failedWrites += disk.failedWrites;
      run.wall.jump(random.pick([0, 0, 2000]));
      this.time = run.wall.time;

      // Copies are emptied for the checks, so the original goes on with its backlog.
      await this.checkStore(remains(), scenario.recover);
      if (scenario.checkDamaged && random.oneIn(3)) await this.checkDamage(remains());
      await this.checkBackup();
      disk = remains();
    }
  }

  private async work(run: Run): Promise<void> {
    const { scenario } = this;
    const { random } = this.world;
    await scenario.begin(run);
    const hurry = random.pick([2, 4, 12]);
    for (let steps = random.pick([10, 60, 150, 250]); steps > 0; steps--) {
      scenario.step();
      run.throwIfFailed();
      if (random.oneIn(4)) checkInvariants(run.broker);
      if (random.oneIn(run.disk.space === 'ample' ? 70 : 12)) this.changeSpace(run);
      if (random.oneIn(100)) this.jump(run);
      if (random.oneIn(200)) this.backup ??= new Backup(run, scenario.snapshot());
      if (random.oneIn(20)) await run.clock.advance(random.below(1500));
      if (random.oneIn(hurry)) await nextTurn();
    }
    if (!scenario.finish || !random.oneIn(3)) return;
    await run.makeRoom();
    await scenario.finish();
  }

  private changeSpace({ disk, broker }: Run): void {
    disk.space = this.world.random.pick((['ample', 'low', 'none'] as Space[]).filter((space) => space !== disk.space));
    if (disk.space !== 'low') return;
    this.counts.diskAlarms++;
    broker.alarms.poll();
  }

  private jump({ wall }: Run): void {
    const isForward = this.world.random.oneIn(2);
    this.counts[isForward ? 'jumpsForward' : 'jumpsBack']++;
    wall.jump(isForward ? JUMP_MS : -JUMP_MS);
  }

  /** Publishes and acknowledgements go on arriving after the stop has begun. */
  private async stopCleanly(run: Run): Promise<void> {
    const { scenario } = this;
    const { random } = this.world;
    await run.makeRoom();
    await scenario.beforeStop?.();
    // A write is under way when the stop begins, so that the stop has something to wait for.
    scenario.stepDuringStop();
    const closed = run.broker.close();
    for (let steps = random.pick([0, 10, 40]); steps > 0; steps--) {
      scenario.stepDuringStop();
      if (random.oneIn(4)) await nextTurn();
    }
    await closed;
    scenario.noteCleanStop?.();
  }

  private async checkStore(disk: Disk, check: StoreCheck): Promise<void> {
    const run = await Run.start(this.world, disk, this.time);
    checkInvariants(run.broker);
    await check(run);
    await run.broker.close();
    run.throwIfFailed();
  }

  /** With a bit flipped in one record, the broker refuses to start, or reports damage, or has exactly what it had. */
  private async checkDamage(disk: Disk): Promise<void> {
    const errors: string[] = [];
    disk.flipBit();
    const run = await Run.start(this.world, disk, this.time, (text) => errors.push(text)).catch((error) =>
      assert.equal(error.code, 'LEVERET_DATA_DAMAGED', error),
    );
    if (!run) return;
    await this.scenario.checkDamaged?.(run, errors);
    await run.broker.close();
    for (const text of errors) assert.match(text, /damaged|lost|checksum/);
  }

  private async checkBackup(): Promise<void> {
    const { backup } = this;
    if (!backup) return;
    this.backup = undefined;
    const disk = this.newDisk();
    const isRestored = await backup.restoreTo(disk.engine());
    this.counts[isRestored ? 'backupsRestored' : 'backupsCutShort']++;
    if (!isRestored) return;
    await this.checkStore(disk, backup.check).catch((cause) => {
      throw new Error(`in a restored backup, ${cause.message}`, { cause });
    });
  }

  private newDisk(): Disk {
    return new Disk(this.world.random.fork(), this.honoursSync);
  }
}
