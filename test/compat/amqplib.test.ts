import { expect, test } from 'vitest';
import { amqplibSuite, BROKER_TEST_COUNT } from '../../compat/amqplib/suite.ts';
import type { Outcome } from '../../compat/report.ts';
import { onTarget } from '../../compat/target.ts';

test("amqplib's own broker tests pass on LevelDB", { timeout: 180_000 }, async () => {
  const outcomes: Outcome[] = [];
  for await (const outcome of onTarget(undefined, amqplibSuite)) outcomes.push(outcome);

  expect(outcomes.filter(({ status }) => status === 'failed')).toEqual([]);
  expect(outcomes.filter(({ status }) => status === 'passed')).toHaveLength(BROKER_TEST_COUNT);
});
