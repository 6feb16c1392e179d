// npm run compat -- go [URL]           runs the tests that are recorded as passing on RabbitMQ
// npm run compat -- go --record URL    writes that record again, from the RabbitMQ at URL
import { readFile, writeFile } from 'node:fs/promises';
import { parseArgs } from 'node:util';
import { excluded, failed, type Outcome, report } from '../report.ts';
import { onTarget, type Target } from '../target.ts';
import { EXCLUSIONS, GoSuite } from './suite.ts';

const RECORD_FILE = new URL('passing-on-rabbitmq.json', import.meta.url);

interface Recording {
  broker: string;
  client: string;
  passing: string[];
}

async function* runRecordedTests({ url, scratchDir }: Target): AsyncGenerator<Outcome> {
  const { broker, client, passing }: Recording = JSON.parse(await readFile(RECORD_FILE, 'utf8'));
  const suite = await GoSuite.build(scratchDir);
  console.log(`Client: amqp091-go ${suite.version}`);

  for (const test of suite.tests) {
    if (passing.includes(test)) yield await suite.run(test, url);
    else yield excluded(test, EXCLUSIONS[test] ?? `not on record as passing on ${broker}`);
  }
  for (const test of passing) {
    if (!suite.tests.includes(test)) yield failed(test, `recorded with ${client}, but not in the installed package`);
  }
}

async function* record({ url, identity, scratchDir }: Target): AsyncGenerator<Outcome> {
  // Leveret also announces the product RabbitMQ, so only the platform tells the two apart.
  if (!identity.includes('(Erlang')) throw new Error('--record needs the URL of a real RabbitMQ');
  const suite = await GoSuite.build(scratchDir);
  const recording: Recording = { broker: identity, client: `amqp091-go ${suite.version}`, passing: [] };

  for (const test of suite.tests) {
    const exclusion = EXCLUSIONS[test];
    const outcome = exclusion ? excluded(test, exclusion) : await suite.run(test, url);
    if (outcome.status === 'passed') recording.passing.push(test);
    yield outcome;
  }
  await writeFile(RECORD_FILE, `${JSON.stringify(recording, null, 2)}\n`);
}

const { values, positionals } = parseArgs({ options: { record: { type: 'boolean' } }, allowPositionals: true });
await report(onTarget(positionals[0], values.record ? record : runRecordedTests));
