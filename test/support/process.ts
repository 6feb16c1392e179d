import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { inject, onTestFinished } from 'vitest';
import { scratchFolder } from './stage.ts';

const built = (path: string) => join(inject('build'), path);
const literalOf = (path: string) => JSON.stringify(pathToFileURL(built(path)).href);

export const CLI = built('cli/main.js');
/** What a program that `runProgram` runs imports in the place of 'leveret' and 'leveret/testing'. */
export const ENTRY_POINTS = { server: literalOf('server/index.js'), testing: literalOf('server/testing/index.js') };
/** Node's flags for running TypeScript source. */
export const ON_SOURCE = ['--import', import.meta.resolve('tsx')];

/** For a test that starts the command through another program. */
export const LEVERET_COMMAND = [process.execPath, CLI];

/** Runs Node, and kills it when the test ends. */
export function runNode(args: string[], cwd?: string, variables: NodeJS.ProcessEnv = {}) {
  const env = { ...process.env, LEVERET_RUN_DIR: scratchFolder(), ...variables };
  const child = spawn(process.execPath, args, { cwd, env });
  const lines: string[] = [];
  let stderr = '';
  const output = createInterface(child.stdout).on('line', (line) => lines.push(line));
  child.stderr.on('data', (text) => {
    stderr += text;
  });
  const ended = once(child, 'close').then(([code]) => ({ code, lines, stderr }));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await ended;
  });
  return { child, output, ended };
}

export const runProgram = (source: string, flags: string[] = []) =>
  runNode([...flags, '--input-type=module', '--eval', source]);

export const runLeveret = (args: string[], cwd?: string, env?: NodeJS.ProcessEnv) => runNode([CLI, ...args], cwd, env);

/** Resolves with the fields of the line that says it is ready. */
export async function startLeveret(args: string[], cwd?: string, env?: NodeJS.ProcessEnv) {
  const run = runLeveret([...args, '--port', '0', '--http-port', '0'], cwd, env);
  const ready = await new Promise<{ url: string; health: string; dataDir?: string; msg: string }>((resolve, reject) => {
    run.output.on('line', (line) => line.includes('Leveret is ready') && resolve(JSON.parse(line)));
    run.ended.then(({ stderr }) => reject(new Error(`it ended before it was ready: ${stderr}`)));
  });
  return { ...run, ...ready };
}
