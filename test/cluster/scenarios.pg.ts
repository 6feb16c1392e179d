// What holds for one broker holds on PostgreSQL, for a client of a node that is not the owner.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { amqplibSuite, BROKER_TEST_COUNT } from '../../compat/amqplib/suite.ts';
import type { Outcome } from '../../compat/report.ts';
import { play } from '../../compat/scenarios/harness/scenario.ts';
import { expectedOfLeveret, readRecordings, showTranscript } from '../../compat/scenarios/harness/transcript.ts';
import { topics } from '../../compat/scenarios/topics.ts';
import { onTarget } from '../../compat/target.ts';
import type { LaunchOptions } from '../../src/server/launch.ts';
import type { Database } from '../../src/storage/engines/postgres/database.ts';
import { ManualClock } from '../support/manual-clock.ts';
import { emptyStore, startNode } from './support/nodes.ts';

async function ownerAndOther(options: LaunchOptions, onFinished = onTestFinished) {
  const store = await emptyStore();
  const owner = await startNode(store, 'owner@here', { ...options, httpPort: undefined }, onFinished);
  const other = await startNode(store, 'other@here', { ...options, httpPort: undefined }, onFinished);
  return { owner, other };
}

/** Returns a wait until no statement has been under way for a few turns. */
function watch(database: Database): () => Promise<void> {
  const run = database.run.bind(database);
  let running = 0;
  database.run = (...call) => {
    running++;
    return run(...call).finally(() => running--);
  };
  return async () => {
    for (let quietTurns = 0; quietTurns < 5; quietTurns = running > 0 ? 0 : quietTurns + 1) await nextTurn();
  };
}

describe.each(Object.keys(topics))('Leveret answers as RabbitMQ did: %s', (topic) => {
  const recordings = readRecordings(topic);

  for (const scenario of topics[topic]) {
    test.concurrent(scenario.name, async ({ expect, onTestFinished }) => {
      const clock = new ManualClock();
      const { owner, other } = await ownerAndOther({ clocks: { message: clock, monotonic: clock } }, onTestFinished);
      const idle = watch(owner.cluster?.node.data as Database);
      const recorded = recordings.get(scenario.name) ?? [];

      const replayed = await play(scenario, {
        url: other.url,
        wait: (ms) => clock.advance(ms, idle),
        quietMs: 0,
        recorded,
      });

      expect(showTranscript(replayed)).toBe(showTranscript(expectedOfLeveret(recorded, replayed)));
      expect([owner.owned(), other.owned()]).toEqual([['/'], []]);
    });
  }
});

test("amqplib's own broker tests pass", { timeout: 180_000 }, async () => {
  const { other } = await ownerAndOther({});
  const outcomes: Outcome[] = [];
  for await (const outcome of onTarget(other.url, amqplibSuite)) outcomes.push(outcome);

  expect(outcomes.filter(({ status }) => status === 'failed')).toEqual([]);
  expect(outcomes.filter(({ status }) => status === 'passed')).toHaveLength(BROKER_TEST_COUNT);
  expect(other.owned()).toEqual([]);
});
