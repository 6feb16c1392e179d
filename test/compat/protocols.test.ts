import { describe, test } from 'vitest';
import { protocolTopics } from '../../compat/protocols/topics.ts';
import { play } from '../../compat/scenarios/harness/scenario.ts';
import { expectedOfLeveret, readRecordings, showTranscript } from '../../compat/scenarios/harness/transcript.ts';
import { startManualBroker } from '../support/manual-broker.ts';

describe.each(Object.keys(protocolTopics))('Leveret answers as RabbitMQ did: %s', (topic) => {
  const scenarios = protocolTopics[topic];
  const recordings = readRecordings(topic);
  const ports = { ...(topic.includes('mqtt') && { mqttPort: 0 }), ...(topic.includes('stomp') && { stompPort: 0 }) };

  test('each scenario has a recording, and each recording a scenario', ({ expect }) => {
    expect([...recordings.keys()], 'run `npm run compat -- record`').toEqual(scenarios.map(({ name }) => name));
  });

  for (const scenario of scenarios) {
    test.concurrent(scenario.name, async ({ expect, onTestFinished }) => {
      const broker = await startManualBroker(ports);
      onTestFinished(() => broker.close());
      const recorded = recordings.get(scenario.name) ?? [];

      const replayed = await play(scenario, {
        url: broker.url,
        ports: { mqtt: broker.mqttPort, stomp: broker.stompPort },
        wait: (ms) => broker.advance(ms),
        quietMs: 0,
        recorded,
      });

      expect(showTranscript(replayed)).toBe(showTranscript(expectedOfLeveret(recorded, replayed)));
    });
  }
});
