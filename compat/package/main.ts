// npm run compat:package: installs Leveret outside the checkout, as a user would, and uses it there.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { connect } from 'amqplib';
import { type Command, Program } from '../program.ts';
import { failed, messageOf, type Outcome, passed, report } from '../report.ts';
import { inScratchDir } from '../target.ts';

const CHECKOUT = new URL('../..', import.meta.url);
const inCheckout = (path: string) => fileURLToPath(new URL(path, CHECKOUT));

const USER_PROGRAM = `
import { type BrokerOptions, startBroker } from 'leveret';
for (const options of [{ port: 0 }, { port: 0, dataDir: 'data' }] satisfies BrokerOptions[]) {
  const broker = await startBroker(options);
  console.log(broker.url);
  await broker.close();
}`;

function node(cwd: string, ...args: string[]): string {
  return execFileSync(process.execPath, args, { cwd, encoding: 'utf8', stdio: 'pipe', timeout: 300_000 });
}

const npm = (cwd: string, ...args: string[]) => node(cwd, process.env.npm_execpath as string, ...args);

const USES: Record<string, (project: string) => Promise<void>> = {
  async 'the import works, with types'(project) {
    writeFileSync(join(project, 'main.mts'), USER_PROGRAM);
    node(project, inCheckout('node_modules/typescript/bin/tsc'), '--strict', '--module', 'nodenext', 'main.mts');
    const printed = node(project, 'main.mjs');
    if (printed.match(/^amqp:/gm)?.length !== 2) throw new Error(`it printed: ${printed}`);
  },

  async 'the command serves a client'(project) {
    const flags = ['--port', '0', '--http-port', '0', '--data-dir', join(project, 'data')];
    const command: Command = [join(project, 'node_modules/.bin/leveret'), ...flags];
    const broker = new Program(command);
    try {
      const [url] = await broker.prints(/amqp:[^"]+/);
      const client = await connect(url);
      await (await client.createChannel()).assertQueue('jobs');
      await client.close();
    } finally {
      await broker.stop('SIGTERM');
    }
    const { ok, transcript } = await broker.ended;
    if (!ok) throw new Error(transcript);
  },
};

async function* installs(scratchDir: string): AsyncGenerator<Outcome> {
  const tarball = npm(inCheckout('.'), 'pack', '--pack-destination', scratchDir).trim().split('\n').at(-1) as string;
  const sources = { tarball: join(scratchDir, tarball), git: `git+${CHECKOUT.href.replace(/\/$/, '')}` };
  for (const [kind, source] of Object.entries(sources)) {
    const project = join(scratchDir, kind);
    mkdirSync(project);
    writeFileSync(join(project, 'package.json'), '{ "private": true }');
    npm(project, 'install', '--engine-strict', source);
    for (const [name, use] of Object.entries(USES)) {
      yield use(project).then(
        () => passed(`from ${kind}: ${name}`),
        (error) => failed(`from ${kind}: ${name}`, `${messageOf(error)}\n${error.stdout ?? ''}`),
      );
    }
  }
}

await report(inScratchDir(installs));
