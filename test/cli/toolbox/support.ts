import { format } from 'node:util';
import { vi } from 'vitest';
import { messagesCommand } from '../../../src/cli/toolbox/command.ts';
import { runLeveret } from '../../support/process.ts';
import { scratchFolder } from '../../support/stage.ts';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

class Exit extends Error {}

/** Runs the command in this process, which is many times quicker than in its own. Only one may run at a time. */
function runHere(args: string[], cwd: string | undefined, env: Record<string, string>) {
  const output = { stdout: '', stderr: '' };
  const write = (name: keyof typeof output) => (chunk, done?) => {
    output[name] += chunk;
    done?.();
    return true;
  };
  const spies = [
    vi.spyOn(process.stdout, 'write').mockImplementation(write('stdout')),
    vi.spyOn(process.stderr, 'write').mockImplementation(write('stderr')),
    vi.spyOn(console, 'log').mockImplementation((...items) => write('stdout')(`${format(...items)}\n`)),
    vi.spyOn(console, 'error').mockImplementation((...items) => write('stderr')(`${format(...items)}\n`)),
    vi.spyOn(process, 'exit').mockImplementation((code) => {
      process.exitCode = code;
      throw new Exit();
    }),
  ];
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const [home, ownListeners] = [process.cwd(), SIGNALS.flatMap((signal) => process.listeners(signal))];
  const listenersFor = (signal) => process.listeners(signal).filter((listener) => !ownListeners.includes(listener));

  async function run() {
    try {
      process.chdir(cwd ?? home);
      await messagesCommand().parseAsync(args, { from: 'user' });
    } catch (error) {
      if (!(error instanceof Exit)) throw error;
    } finally {
      process.chdir(home);
      for (const spy of spies) spy.mockRestore();
      for (const signal of SIGNALS) for (const listener of listenersFor(signal)) process.off(signal, listener);
    }
    const code = process.exitCode;
    process.exitCode = undefined;
    return { code, lines: output.stdout.split('\n').slice(0, -1), stderr: output.stderr };
  }
  const interrupt = () => {
    for (const listener of listenersFor('SIGINT')) listener('SIGINT');
  };
  return { output, interrupt, ended: run() };
}

/** Runs `leveret messages` against a broker's HTTP port. A line is split at its spaces. */
export function commandFor(httpUrl: string | undefined, cwd?: string, login = 'guest:guest') {
  const env = { LEVERET_HTTP_URL: String(httpUrl).replace('//', `//${login}@`), LEVERET_RUN_DIR: scratchFolder() };
  const start = (line: string) => runHere(line.split(' '), cwd, env);
  const run = (line: string) => start(`${line} --quiet`).ended;
  async function each(...lines: string[]) {
    const results = [];
    for (const line of lines) results.push(await run(line));
    return results;
  }
  /** For what needs a real signal or a real pipe. */
  const spawn = (line: string) => runLeveret(['messages', ...line.split(' ')], cwd, env);
  return Object.assign(run, { start, each, spawn });
}

export const jsonLines = (items: object[]) => items.map((item) => `${JSON.stringify(item)}\n`).join('');

/** An export of dead letters from the queue `orders`. Every tenth has failed with a timeout. */
export const deadLetters = (count: number) =>
  jsonLines(
    Array.from({ length: count }, (_, order) => {
      const death = { queue: 'orders', reason: 'rejected', count: 1, exchange: '', 'routing-keys': ['orders'] };
      const headers = { error: order % 10 === 0 ? 'timeout' : 'declined', 'x-death': [{ table: death }] };
      const properties = { delivery_mode: 2, headers };
      return { queue: 'dead', dead_letter: true, properties, payload: JSON.stringify({ order }) };
    }),
  );
