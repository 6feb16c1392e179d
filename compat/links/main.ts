// npm run compat -- links [--rounds N] [--only TEXT]. Links between Leveret and the real RabbitMQ.
import { parseArgs } from 'node:util';
import { type Outcome, report } from '../report.ts';
import { federationRounds } from './federation-rounds.ts';
import { federationScenarios } from './federation-scenarios.ts';
import { Node, type Nodes } from './nodes.ts';
import { shovelRounds } from './shovel-rounds.ts';
import { shovelScenarios } from './shovel-scenarios.ts';

type Suite = (nodes: Nodes, rounds: number) => AsyncIterable<Outcome>;

/** The rounds come last, because they kill the brokers. */
const SUITES: Record<string, Suite> = {
  'shovel-scenarios': shovelScenarios,
  'federation-scenarios': federationScenarios,
  'shovel-rounds': shovelRounds,
  'federation-rounds': federationRounds,
};

const { values } = parseArgs({
  options: { rounds: { type: 'string', default: '50' }, only: { type: 'string', default: '' } },
});
if (!/^\d+$/.test(values.rounds)) throw new Error('--rounds takes a whole number');

async function* outcomes(): AsyncIterable<Outcome> {
  const [leveret, rabbitmq] = await Promise.all([Node.leveret(), Node.rabbitmq()]);
  try {
    for (const [name, suite] of Object.entries(SUITES)) {
      if (name.includes(values.only)) yield* suite({ leveret, rabbitmq }, Number(values.rounds));
    }
  } finally {
    await Promise.all([leveret.process.stop(), rabbitmq.process.stop()]);
  }
}

await report(outcomes());
