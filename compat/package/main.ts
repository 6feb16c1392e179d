// npm run compat -- package: installs Leveret outside the checkout, by the README's commands, and uses it there.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { type Command, Program } from '../program.ts';
import { type Outcome, report } from '../report.ts';
import { inScratchDir } from '../target.ts';
import { attempt, CHECKOUT, copyAsCloned, emptyProject, inCheckout, node, npm, readmeBlock } from './project.ts';
import { underRunners } from './runners.ts';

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

function expectUrls(project: string, file: string, source: string, count: number): void {
  writeFileSync(join(project, file), source);
  node(project, inCheckout('node_modules/typescript/bin/tsc'), '--strict', '--module', 'node16', file);
  const printed = node(project, file.replace(/ts$/, 'js'));
  if (printed.match(/^amqp:/gm)?.length !== count) throw new Error(`it printed: ${printed}`);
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

/** Runs the npm commands of the README's line that holds `text`, with the real path in place of its placeholder. */
function runReadmeLine(text: string, cwd: string, [placeholder, path] = ['', '']): void {
  const line = readmeBlock(text)
    .split('\n')
    .find((line) => line.includes(text)) as string;
  for (const command of line.replace(/#.*/, '').split('&&')) {
    const [, ...args] = command.trim().split(/\s+/);
    npm(cwd, ...args.map((word) => word.replace(placeholder, () => path)), '--engine-strict');
  }
}

async function* installs(scratchDir: string): AsyncGenerator<Outcome> {
  const clone = copyAsCloned('.', join(scratchDir, 'clone'));
  runReadmeLine('npm pack', clone);
  const sources: Record<string, [line: string, placeholder: string, path: string]> = {
    tarball: ['/path/to/leveret-', '/path/to', clone],
    git: ['git+file:', 'file:///path/to/clone', CHECKOUT.href.replace(/\/$/, '')],
  };
  for (const [kind, [line, ...paths]] of Object.entries(sources)) {
    const project = emptyProject(join(scratchDir, kind));
    runReadmeLine(line, project, paths);
    for (const [name, use] of Object.entries(USES)) yield attempt(`from ${kind}: ${name}`, () => use(project));
    if (kind === 'tarball') yield* underRunners(project);
  }
}

await report(inScratchDir(installs));
