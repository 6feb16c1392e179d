// npm run compat -- package: installs Leveret outside the checkout, as a user would, and uses it there.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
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
import { startTestBroker, type TestBroker } from 'leveret/testing';
for (const options of [{ port: 0 }, { port: 0, dataDir: 'data' }] satisfies BrokerOptions[]) {
  const broker = await startBroker(options);
  console.log(broker.url);
  await broker.close();
}
const kit: TestBroker = await startTestBroker({ clock: 'manual' });
console.log(kit.url);
await kit[Symbol.asyncDispose]();`;

const COMMONJS_PROGRAM = `
import { startBroker } from 'leveret';
import { startTestBroker } from 'leveret/testing';
for (const start of [startBroker, startTestBroker]) {
  start({ port: 0 }).then((broker) => {
    console.log(broker.url);
    return broker.close();
  });
}`;

/** Each test runner runs its own file from runners/, with no flags except those for running in parallel. */
const RUNNERS: Record<string, string[]> = {
  vitest: ['node_modules/vitest/vitest.mjs', 'run', '--maxWorkers=2', 'vitest-'],
  'node:test': ['--test', 'node-1.test.mjs', 'node-2.test.mjs'],
  Jest: ['node_modules/jest/bin/jest.js', '--maxWorkers=2', 'jest-'],
};

function node(cwd: string, ...args: string[]): string {
  return execFileSync(process.execPath, args, { cwd, encoding: 'utf8', stdio: 'pipe', timeout: 300_000 });
}

const npm = (cwd: string, ...args: string[]) => node(cwd, process.env.npm_execpath as string, ...args);

function expectUrls(project: string, file: string, source: string, count: number): void {
  writeFileSync(join(project, file), source);
  node(project, inCheckout('node_modules/typescript/bin/tsc'), '--strict', '--module', 'node16', file);
  const printed = node(project, file.replace(/ts$/, 'js'));
  if (printed.match(/^amqp:/gm)?.length !== count) throw new Error(`it printed: ${printed}`);
}

function attempt(name: string, use: () => unknown): Promise<Outcome> {
  return (async () => use())().then(
    () => passed(name),
    (error) => failed(name, `${messageOf(error)}\n${error.stdout ?? ''}`),
  );
}

async function* underRunners(project: string): AsyncGenerator<Outcome> {
  npm(project, 'install', 'amqplib@2', 'jest@30', 'vitest@4');
  cpSync(inCheckout('compat/package/runners/scenario.cjs'), join(project, 'scenario.cjs'));
  for (const [runner, extension] of [
    ['vitest', 'mjs'],
    ['node', 'mjs'],
    ['jest', 'js'],
  ]) {
    const source = inCheckout(`compat/package/runners/${runner}.${runner === 'jest' ? 'cjs' : 'mjs'}`);
    for (const copy of [1, 2]) cpSync(source, join(project, `${runner}-${copy}.test.${extension}`));
  }
  for (const [name, args] of Object.entries(RUNNERS)) {
    yield attempt(`both entry points work in ${name}, also under its fake timers`, () => node(project, ...args));
  }
  cpSync(inCheckout('examples'), join(project, 'examples'), { recursive: true });
  for (const file of readdirSync(join(project, 'examples'))) {
    yield attempt(`the example ${file} runs`, () => node(project, `examples/${file}`));
  }
}

const USES: Record<string, (project: string) => Promise<void>> = {
  'the import works, with types': async (project) => expectUrls(project, 'main.mts', USER_PROGRAM, 3),
  'require works, with types': async (project) => expectUrls(project, 'main.cts', COMMONJS_PROGRAM, 2),

  async 'the command serves a client'(project) {
    const flags = ['--port', '0', '--http-port', '0', '--data-dir', join(project, 'data')];
    const command: Command = [join(project, 'node_modules/.bin/leveret'), ...flags];
    const broker = new Program(command, { env: { LEVERET_RUN_DIR: project } });
    try {
      const [url] = await broker.waitForOutput(/amqp:\/\/[^"]+/);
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
    for (const [name, use] of Object.entries(USES)) yield attempt(`from ${kind}: ${name}`, () => use(project));
    if (kind === 'tarball') yield* underRunners(project);
  }
}

await report(inScratchDir(installs));
