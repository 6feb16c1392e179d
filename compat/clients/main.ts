// npm run compat -- clients [URL]
import { randomUUID } from 'node:crypto';
import { Program, prerequisite } from '../program.ts';
import { exerciseClients } from '../protocols/run.ts';
import { failed, messageOf, type Outcome, passed, report } from '../report.ts';
import { onTarget, type Target } from '../target.ts';
import { type Client, clients } from './clients.ts';

const SCENARIO_LIMIT_MS = 30_000;

async function* exercise(client: Client, { url, scratchDir }: Target, heartbeat: number): AsyncGenerator<Outcome> {
  const command = await client.command(scratchDir);
  const runName = `compat-${randomUUID()}`;
  // An inherited PYTHONOPTIMIZE would strip the assertions.
  const env = { AMQP_URL: url, AMQP_HEARTBEAT: String(heartbeat), PYTHONOPTIMIZE: '' };
  const start = (scenario: string, limitMs: number) => new Program([...command, scenario, runName], { env, limitMs });
  const version = await prerequisite(client.name, [...command, 'version', runName], { env });

  const companion = client.companion && {
    ready: client.companion.ready,
    program: start(client.companion.scenario, SCENARIO_LIMIT_MS * (client.scenarios.length + 1)),
  };
  try {
    await companion?.program.waitForOutput(companion.ready);
    for (const scenario of client.scenarios) {
      const title = `${client.name} ${version}: ${scenario.replaceAll('_', ' ')}, heartbeats ${heartbeat ? 'on' : 'off'}`;
      const { ok, transcript } = await start(scenario, SCENARIO_LIMIT_MS).ended;
      yield ok ? passed(title) : failed(title, transcript);
    }
  } finally {
    const ending = await companion?.program.stop('SIGTERM');
    if (ending?.ok === false) yield failed(`${client.name} ${version}: clean shutdown`, ending.transcript);
  }
}

async function* exerciseAll(target: Target, heartbeat: number): AsyncGenerator<Outcome> {
  for (const client of clients) {
    try {
      yield* exercise(client, target, heartbeat);
    } catch (thrown) {
      yield failed(client.name, messageOf(thrown));
    }
  }
}

/** A client must take the broker's heartbeats even with heartbeats off, because they also answer its small writes. */
async function* withHeartbeatsOnAndOff(): AsyncGenerator<Outcome> {
  for (const heartbeat of [60, 0])
    yield* onTarget(process.argv[2], (target) => exerciseAll(target, heartbeat), heartbeat);
  // A URL says nothing of the other protocols' ports.
  if (process.argv[2] === undefined) yield* exerciseClients();
}

await report(withHeartbeatsOnAndOff());
