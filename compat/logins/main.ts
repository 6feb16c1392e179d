// npm run compat -- logins. Gives the same logins to Leveret and to RabbitMQ, under the same configuration.

import { deepStrictEqual, match } from 'node:assert';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLI } from '../built-command.ts';
import { Program } from '../program.ts';
import { onExit, startRabbitMQ } from '../rabbitmq.ts';
import { check, type Outcome, report } from '../report.ts';
import { inScratchDir } from '../target.ts';
import { cacheSetup, httpSetup } from './http.ts';
import { oauth2Setup } from './oauth2.ts';
import type { Setup } from './setup.ts';
import { type Broker, basic } from './visits.ts';

async function* compare({ name, plugins, conf, cases, close }: Setup, folder: string): AsyncGenerator<Outcome> {
  const file = join(folder, 'rabbitmq.conf');
  writeFileSync(file, conf.join('\n'));
  const flags = ['--host', '127.0.0.1', '--port', '0', '--http-port', '0', '--memory', '--config', file];
  const env = { LEVERET_RUN_DIR: join(folder, 'run') };
  const leveret = new Program([process.execPath, CLI, ...flags], { env, limitMs: 600_000 });
  const forgetExit = onExit(() => void leveret.stop('SIGKILL'));
  const starting = startRabbitMQ({ plugins: ['rabbitmq_management', ...plugins], config: conf });
  try {
    const [{ url, managementUrl }, [, port, httpUrl = '']] = await Promise.all([
      starting,
      leveret.waitForOutput(/"url":"amqp:[^"]+:(\d+)".*"health":"([^"]+)\/health"/),
    ]);
    const theirs = { amqpPort: Number(new URL(url).port), httpUrl: managementUrl };
    const ours = { amqpPort: Number(port), httpUrl };
    await Promise.all([theirs, ours].map(addVhost));
    for (const [title, expected, run] of cases) {
      yield await check(`${name}: ${title}`, async () => {
        const answers = await run(theirs);
        deepStrictEqual(await run(ours), answers);
        match(answers.join('\n'), expected);
      });
    }
  } finally {
    close();
    await Promise.allSettled([leveret.stop('SIGTERM').finally(forgetExit), starting.then(({ stop }) => stop())]);
  }
}

async function addVhost({ httpUrl }: Broker): Promise<void> {
  const headers = { authorization: basic({ username: 'guest', password: 'guest' }) };
  const { status } = await fetch(`${httpUrl}/api/vhosts/shop`, { method: 'PUT', headers });
  if (status !== 201) throw new Error(`${httpUrl} answered a new vhost with ${status}`);
}

await report(
  inScratchDir(async function* (folder) {
    for (const setupIn of [oauth2Setup, httpSetup, cacheSetup]) yield* compare(await setupIn(folder), folder);
  }),
);
