import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';
import { CLI } from '../built-command.ts';
import { Program } from '../program.ts';
import { failed, messageOf, type Outcome, passed } from '../report.ts';
import { inScratchDir } from '../target.ts';
import { type Endpoints, PROTOCOL_CHECKS, type ProtocolChecks } from './checks.ts';
import { portsInLog } from './ports.ts';

const HOST = '127.0.0.1';
const QUEUE = 'orders';
const ACKNOWLEDGED_BEFORE_KILL = 1000;
const BROKER_LIMIT_MS = 300_000;

async function startLeveret(dataDir: string, { flags }: ProtocolChecks) {
  const all = ['--host', HOST, '--port', '0', '--http-port', '0', '--data-dir', dataDir, ...flags];
  const leveret = new Program([process.execPath, CLI, 'start', ...all], {
    limitMs: BROKER_LIMIT_MS,
  });
  const [line] = await leveret.waitForOutput(/^\{.*"Server startup complete.*\}$/m);
  const endpoints: Endpoints = { host: HOST, ports: portsInLog(line) };
  return { endpoints, url: `amqp://${HOST}:${endpoints.ports.amqp}`, kill: () => leveret.stop('SIGKILL') };
}

export async function* exerciseClients(names = Object.keys(PROTOCOL_CHECKS)): AsyncGenerator<Outcome> {
  for (const name of names) {
    const checks = await PROTOCOL_CHECKS[name]();
    yield* inScratchDir(async function* (dataDir) {
      const { endpoints, kill } = await startLeveret(dataDir, checks);
      try {
        yield* checks.clients(endpoints);
      } finally {
        await kill();
      }
    });
  }
}

export async function* survivesKills(kills: number, names = Object.keys(PROTOCOL_CHECKS)): AsyncGenerator<Outcome> {
  for (const name of names) {
    const checks = await PROTOCOL_CHECKS[name]();
    yield* inScratchDir(async function* (dataDir) {
      const acknowledged: string[] = [];
      for (let round = 1; round <= kills; round++) await publishAndKill(dataDir, checks, round, acknowledged);
      const { url, kill } = await startLeveret(dataDir, checks);
      const received = await consumeAll(url).finally(kill);
      const lost = acknowledged.filter((body) => !received.has(body));
      const title = `${name}: all ${acknowledged.length} acknowledged messages arrived intact after ${kills} kills`;
      yield lost.length > 0 ? failed(title, `${lost.length} did not, starting with: ${lost[0]}`) : passed(title);
    });
  }
}

async function publishAndKill(dataDir: string, checks: ProtocolChecks, round: number, acknowledged: string[]) {
  const { endpoints, url, kill } = await startLeveret(dataDir, checks);
  try {
    if (round === 1) await declareQueue(url);
    const wanted = acknowledged.length + ACKNOWLEDGED_BEFORE_KILL;
    let stop: string | undefined;
    const stopped = checks
      .publishUntilKilled(endpoints, `kill ${round}`, (body) => acknowledged.push(body))
      .then(() => 'it ended', messageOf)
      .then((cause) => (stop = cause));
    while (!stop && acknowledged.length < wanted) await sleep(10);
    if (stop) throw new Error(`The publisher stopped too soon: ${stop}`);
    await kill();
    await stopped;
  } finally {
    await kill();
  }
}

async function declareQueue(url: string): Promise<void> {
  const connection = await connect(url);
  const channel = await connection.createChannel();
  await channel.assertQueue(QUEUE, { durable: true });
  await channel.bindQueue(QUEUE, 'amq.topic', QUEUE);
  await connection.close();
}

async function consumeAll(url: string): Promise<Set<string>> {
  const connection = await connect(url);
  const channel = await connection.createChannel();
  const bodies = new Set<string>();
  await channel.consume(QUEUE, (message) => message && bodies.add(message.content.toString()), { noAck: true });
  // On this channel, the reply that no message is ready comes after every delivery.
  while ((await channel.checkQueue(QUEUE)).messageCount > 0) await sleep(50);
  await connection.close();
  return bodies;
}
