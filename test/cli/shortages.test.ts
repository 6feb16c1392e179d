// A broker whose log cannot be written, or whose file descriptors run out.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, expect, onTestFinished, test } from 'vitest';
import { WireClient } from '../../compat/wire-client.ts';
import { LEVERET_COMMAND, startLeveret } from '../support/process.ts';
import { clientFor, scratchFolder } from '../support/stage.ts';

/** Runs a bash script that ends in `exec "$@"`, which starts the broker. */
function startInShell(script: string, cwd: string) {
  const env = { ...process.env, LEVERET_RUN_DIR: scratchFolder() };
  const args = [...LEVERET_COMMAND, '--port', '0', '--http-port', '0'];
  const child = spawn('bash', ['-c', script, 'bash', ...args], { cwd, env });
  const ended = once(child, 'close');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await ended;
  });
  return { child, ended };
}

const readyIn = (lines: string[]) => JSON.parse(lines.find((line) => line.includes('Leveret is ready')) ?? 'null');

/** Each logs a line of about 500 bytes. */
async function causeWarnings(url: string, count: number) {
  const client = await WireClient.open(url);
  for (let done = 0; done < count; done++) {
    await client.call(1, 'channel.open');
    await client.call(1, 'queue.declare', { queue: 'missing'.repeat(35), passive: true });
    client.send(1, 'channel.close-ok');
  }
  await client.close();
}

describe.skipIf(process.platform !== 'linux')('the broker goes on', { timeout: 120_000 }, () => {
  test('while no one reads its log, and then says how many lines it dropped', async () => {
    const { child, output, url } = await startLeveret(['--memory']);
    const counts: number[] = [];
    output.on('line', (line) => line.includes('were dropped') && counts.push(JSON.parse(line).dropped));
    child.stdout.pause();

    await causeWarnings(url, 4000);

    child.stdout.resume();
    await expect.poll(() => causeWarnings(url, 1).then(() => counts), { timeout: 30_000 }).not.toEqual([]);
    expect(counts[0]).toBeGreaterThan(100);
  });

  test('to a clean stop while no one reads its log', async () => {
    const { child, url } = await startLeveret(['--memory']);
    child.stdout.pause();
    await causeWarnings(url, 1000);

    child.kill('SIGTERM');

    expect(await once(child, 'exit')).toEqual([0, null]);
    child.stdout.resume();
  });

  test('when its log file cannot grow', async () => {
    const folder = scratchFolder();
    const { child, ended } = startInShell(`trap '' XFSZ; ulimit -f 8; exec "$@" --memory > log`, folder);
    const ready = () => readyIn(readFileSync(join(folder, 'log'), 'utf8').split('\n'));
    await expect.poll(ready, { timeout: 60_000 }).not.toBeNull();

    await causeWarnings(ready().url, 100);

    child.kill('SIGTERM');
    expect(await ended).toEqual([0, null]);
  });

  test('when idle clients want more descriptors than there are', async () => {
    const lines: string[] = [];
    const { child } = startInShell('ulimit -n 256; exec "$@"', scratchFolder());
    createInterface(child.stdout).on('line', (line) => lines.push(line));
    await expect.poll(() => readyIn(lines), { timeout: 60_000 }).not.toBeNull();
    const { url, health } = readyIn(lines);
    const client = await clientFor(url);
    await client.assertQueue('jobs');

    const idle: WireClient[] = [];
    while (idle.length < 300) idle.push(await WireClient.dial(url));
    // This is enough for LevelDB to open new logs and tables.
    await client.send('jobs', new Array(200).fill('x'.repeat(100_000)));

    expect(idle.filter(({ closed }) => closed).length).toBeGreaterThan(100);
    expect((await fetch(health)).status).toBe(200);
    expect(lines.filter((line) => line.includes('file descriptors are short'))).toHaveLength(1);
    for (const { socket } of idle) socket.destroy();
  });
});
