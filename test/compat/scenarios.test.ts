import { describe, test } from 'vitest';
import { agrees } from '../../compat/scenarios/harness/normalise.ts';
import { play } from '../../compat/scenarios/harness/scenario.ts';
import { expectedOfLeveret, readRecordings, showTranscript } from '../../compat/scenarios/harness/transcript.ts';
import { topics } from '../../compat/scenarios/topics.ts';
import { VERSION_NAMES, versionOf } from '../../src/core/version/versions.ts';
import { STARVED_MEMORY, startManualBroker } from '../support/manual-broker.ts';

/** What these show must not depend on whether the messages are in memory. */
const QUEUE_TOPICS = [
  'consuming',
  'transactions',
  'expiry',
  'dead-lettering',
  'limits-and-priorities',
  'quorum-queues',
  'streams',
  'known-faults',
];

const RUNS = VERSION_NAMES.flatMap((name) => [
  ...Object.keys(topics).map((topic) => ({ name, topic, starved: false })),
  // The versions page messages in the same way, but return them to a quorum queue differently.
  ...(name === '4.2' ? QUEUE_TOPICS : ['quorum-queues']).map((topic) => ({ name, topic, starved: true })),
]);

describe.each(RUNS)(
  'Leveret answers as RabbitMQ $name did: $topic (starved of memory: $starved)',
  ({ name, topic, starved }) => {
    // Most scenarios declare transient queues, so 4.3 was recorded with those permitted.
    // Its streams were not recorded, so they get the answers of 4.2, which permits a global prefetch.
    const version = versionOf(name, {
      transient_nonexcl_queues: true,
      ...(topic === 'streams' && { global_qos: true }),
    });
    const scenarios = topics[topic];
    const recordings = readRecordings(topic, name);

    test('each scenario has a recording, and each recording a scenario', ({ expect }) => {
      expect([...recordings.keys()], 'run `npm run compat -- record`').toEqual(scenarios.map(({ name }) => name));
    });

    for (const scenario of scenarios) {
      test.concurrent(scenario.name, async ({ expect, onTestFinished }) => {
        const broker = await startManualBroker({ settings: { version, ...(starved && { memory: STARVED_MEMORY }) } });
        broker.engine.readDelayTurns = starved ? 2 : 0;
        onTestFinished(() => broker.close());
        const recorded = recordings.get(scenario.name) ?? [];

        const replayed = await play(scenario, {
          url: broker.url,
          version: name,
          wait: (ms) => broker.advance(ms),
          quietMs: 0,
          recorded,
        });

        expect(showTranscript(replayed)).toBe(showTranscript(expectedOfLeveret(recorded, replayed)));
      });
    }
  },
);

test('only an Erlang term may be put in other words', ({ expect }) => {
  const refusal =
    "a1 channel.close 406 (queue.declare) PRECONDITION_FAILED - invalid arg 'a' for queue 'q' in vhost '/': ";
  const recorded = `${refusal}{value_negative,-1}`;

  expect(agrees(recorded, `${refusal}it is negative`)).toBe(true);
  expect(agrees(recorded, refusal)).toBe(false);
  expect(agrees(recorded, `${refusal.replace('406', '403')}it is negative`)).toBe(false);
  expect(agrees(`${refusal}it is negative`, `${refusal}it is too small`)).toBe(false);
  expect(agrees('value <<"some">>; expected all', "value 'some'; expected any")).toBe(false);
});
