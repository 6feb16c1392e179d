// npm run compat -- management [part...]: compares the HTTP API and the commands with RabbitMQ's.
import { type Outcome, report } from '../report.ts';
import { inScratchDir } from '../target.ts';
import { type Pair, startLeveretSide, startRabbitMQSide } from './brokers.ts';
import { compareCommands } from './commands.ts';
import { exchangeDefinitions } from './definitions.ts';
import { compareEvents } from './events.ts';
import { compareHttp } from './http.ts';
import { scrapeWithPrometheus } from './prometheus.ts';
import { useRabbitmqadmin } from './rabbitmqadmin.ts';

/** Each part removes the users, vhosts and queues that it has created. */
const PARTS: Record<string, (pair: Pair, folder: string) => AsyncIterable<Outcome>> = {
  http: compareHttp,
  definitions: exchangeDefinitions,
  events: compareEvents,
  commands: compareCommands,
  rabbitmqadmin: useRabbitmqadmin,
  prometheus: scrapeWithPrometheus,
};

async function* compare(folder: string): AsyncGenerator<Outcome> {
  const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
  const parts = names.map((name) => {
    if (!PARTS[name]) throw new Error(`there is no part '${name}'. There are ${Object.keys(PARTS).join(', ')}`);
    return [name, PARTS[name]] as const;
  });
  const rabbitmq = await startRabbitMQSide();
  try {
    const leveret = await startLeveretSide(folder, rabbitmq.nodeName);
    try {
      for (const [name, part] of parts) {
        console.log(`\n# ${name}`);
        yield* part([rabbitmq, leveret], folder);
      }
    } finally {
      await leveret.stop();
    }
  } finally {
    await rabbitmq.stop();
  }
}

await report(inScratchDir(compare));
