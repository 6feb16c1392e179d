import { on } from 'node:events';
import type { Interface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { runLeveret } from '../../support/process.ts';

export const inNode = (source: string) => [process.execPath, '-e', source];

export const runExec = (flags: string[], command: string[], env?: NodeJS.ProcessEnv, cwd?: string) =>
  runLeveret(['exec', ...flags, '--', ...command], cwd, env);

/** Returns a function that gives the next line. Lines that come between two calls are kept. */
export function lineReader(output: Interface) {
  const lines = on(output, 'line', { close: ['close'] });
  return async (): Promise<string | undefined> => (await lines.next()).value?.[0];
}

/** Runs a command that prints its variables and waits, so that the test itself can use the broker. */
export async function holdExec(flags: string[] = [], env?: NodeJS.ProcessEnv, cwd?: string) {
  const run = runExec(flags, inNode('console.log(JSON.stringify(process.env)); process.stdin.resume()'), env, cwd);
  const line = await lineReader(run.output)();
  if (line === undefined) throw new Error((await run.ended).stderr);
  const variables = JSON.parse(line);
  const finish = () => {
    run.child.stdin.end();
    return run.ended;
  };
  // A kill would leave the temporary folder behind.
  onTestFinished(async () => void (await finish()));
  return {
    variables,
    finish,
    http(method: string, path: string, body?: object) {
      const { origin, username, password } = new URL(variables.LEVERET_HTTP_URL);
      const headers = { authorization: `Basic ${btoa(decodeURIComponent(`${username}:${password}`))}` };
      return fetch(`${origin}/api${path}`, { method, headers, body: JSON.stringify(body) });
    },
  };
}
