import { describe, expect, test } from 'vitest';
import { replayCommand, SCENARIOS, type ScenarioName, simulate } from './simulate.ts';

/** A change to the broker changes what a seed does, so no test counts on one seed to reach a step or a fault. */
const SEEDS = Array.from({ length: 40 }, (_, index) => index + 1);
const SHORT = { crashes: 2 };

describe.each(Object.keys(SCENARIOS) as ScenarioName[])('with %s', (name) => {
  test('every promise holds until each kind of step has been taken, and a seed replays exactly', async () => {
    const reached = new Set<string>();
    let missing: string[] = [];
    for (const seed of SEEDS) {
      const counts = await simulate(name, seed, SHORT).catch((cause) => {
        throw new Error(`Replay with: ${replayCommand(name, seed)}`, { cause });
      });
      for (const [kind, count] of Object.entries(counts)) if (count > 0) reached.add(kind);
      missing = Object.keys(counts).filter((kind) => !reached.has(kind));
      if (missing.length === 0) return expect(await simulate(name, seed, SHORT)).toEqual(counts);
    }
    expect.fail(`no seed has reached ${missing.join(', ')}`);
  }, 120_000);

  test('a disk that does not sync is found out', async () => {
    for (const seed of SEEDS) {
      const outcome = await simulate(name, seed, { ...SHORT, honoursSync: false }).then(() => '', String);
      if (/was confirmed, and is lost|never got message/.test(outcome)) return;
    }
    expect.fail('no loss was noticed');
  });
});
