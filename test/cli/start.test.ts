import { once } from 'node:events';
import { readdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startBroker } from '../../src/server/index.ts';
import { runLeveret, startLeveret } from '../support/process.ts';
import { clientFor, numbered, scratchFolder } from '../support/stage.ts';

test('with no command it starts, stores in ./.leveret, and says so', async () => {
  const cwd = scratchFolder();
  const { url, health, dataDir, msg } = await startLeveret([], cwd);

  expect(realpathSync(dataDir as string)).toBe(realpathSync(join(cwd, '.leveret')));
  expect(msg).toContain(dataDir);
  expect(msg).toContain(`its console at ${new URL('/', health)} `);
  expect(readdirSync(join(cwd, '.leveret')).sort()).toEqual(['.gitignore', 'leveldb']);
  expect(await (await fetch(health)).json()).toEqual({ status: 'ok' });
  await (await clientFor(url.replace('127.0.0.1', 'localhost'))).disconnect();
});

test('--memory leaves nothing on disk', async () => {
  const cwd = scratchFolder();
  const { url } = await startLeveret(['start', '--memory'], cwd);
  await (await clientFor(url)).assertQueue('jobs');
  expect(readdirSync(cwd)).toEqual([]);
});

// On Windows, one process cannot send another a signal that it could handle.
test.skipIf(process.platform === 'win32').each(['SIGTERM', 'SIGINT'] as const)(
  '%s closes clients with 320, stops cleanly, and exits 0',
  async (signal) => {
    const flags = ['--data-dir', scratchFolder()];
    const first = await startLeveret(flags);
    const client = await clientFor(first.url);
    await client.assertQueue('jobs');
    await client.send('jobs', 'kept');

    first.child.kill(signal);

    expect((await once(client.model, 'close'))[0]).toMatchObject({ code: 320 });
    const { code, lines, stderr } = await first.ended;
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(JSON.parse(lines.at(-1) as string)).toMatchObject({ level: 'info', msg: 'Stopped' });
    const kept = await (await clientFor((await startLeveret(flags)).url)).take('jobs');
    expect(kept.fields.redelivered).toBe(false);
  },
);

test('every confirmed message outlives SIGKILL', async () => {
  const flags = ['--data-dir', scratchFolder()];
  const first = await startLeveret(flags);
  const client = await clientFor(first.url);
  await client.assertQueue('jobs');
  await client.send('jobs', numbered(500));

  first.child.kill('SIGKILL');
  await first.ended;

  expect(await (await clientFor((await startLeveret(flags)).url)).drainTexts('jobs')).toEqual(numbered(500));
});

test.each([
  ['AMQP port', (port: string) => ['--memory', '--port', port], /^leveret: The AMQP port \d+ is in use\. Stop .*\n$/],
  ['HTTP port', (port: string) => ['--memory', '--port', '0', '--http-port', port], /^leveret: The HTTP port .*\n$/],
  ['data folder', (_: string, dir: string) => ['--data-dir', dir], /^leveret: The data folder .* another folder\.\n$/],
])('a taken %s gives one line that says what to do', async (_, flags, line) => {
  const dataDir = scratchFolder();
  const other = await startBroker({ port: 0, dataDir });
  onTestFinished(other.close);

  const ending = await runLeveret(flags(String(other.port), dataDir)).ended;

  expect(ending).toEqual({ code: 1, lines: [], stderr: expect.stringMatching(line) });
});

test.each([
  [['--port', '99999'], 'Give a number from 0 to 65535'],
  [['--memory', '--data-dir', 'x'], 'cannot be used with'],
  [['strat'], 'Did you mean start?'],
])('%j is refused with its cause', async (flags, cause) => {
  expect(await runLeveret(flags, scratchFolder()).ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(cause),
  });
});
