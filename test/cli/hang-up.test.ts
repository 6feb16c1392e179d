import { spawn } from 'node:child_process';
import { on, once } from 'node:events';
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, expect, onTestFinished, test } from 'vitest';
import { pathOf } from '../server/transports/secure-broker.ts';
import { nameShownAt } from '../server/transports/shown-name.ts';
import { fileWith } from '../support/operated.ts';
import { LEVERET_COMMAND, runLeveret, startLeveret } from '../support/process.ts';
import { clientFor, scratchFolder } from '../support/stage.ts';

type Started = ReturnType<typeof runLeveret>;

async function hangUp({ child, output }: Started, awaitedLine: string): Promise<void> {
  const lines = on(output, 'line', { close: ['close'] });
  child.kill('SIGHUP');
  for await (const [line] of lines) if (line.includes(awaitedLine)) return;
  throw new Error('the broker ended');
}

/** It serves HTTPS alone, with the certificate in `certfile`. */
async function secureLeveret() {
  const certfile = fileWith('server.pem', readFileSync(pathOf('server')));
  const conf = `management.ssl.port = 0\nmanagement.ssl.certfile = ${certfile}\nmanagement.ssl.keyfile = ${pathOf('key')}`;
  const env = { LEVERET_RUN_DIR: scratchFolder() };
  const run = runLeveret(['--memory', '--port', '0', '--config', fileWith('rabbitmq.conf', conf)], undefined, env);
  for await (const [line] of on(run.output, 'line', { close: ['close'] })) {
    const { health } = JSON.parse(line);
    if (health) return { ...run, certfile, env, port: Number(new URL(health).port) };
  }
  throw new Error((await run.ended).stderr);
}

// On Windows, one process cannot send another a signal that it could handle.
describe.skipIf(process.platform === 'win32')('after SIGHUP', () => {
  test('clients stay connected, and a later stop is clean', async () => {
    const env = { LEVERET_RUN_DIR: scratchFolder() };
    const broker = await startLeveret(['--memory'], undefined, env);
    const client = await clientFor(broker.url);

    await hangUp(broker, 'SIGHUP');
    await client.assertQueue('jobs');
    broker.child.kill('SIGTERM');

    expect(await broker.ended).toMatchObject({ code: 0, stderr: '' });
    expect(readdirSync(env.LEVERET_RUN_DIR)).toEqual([]);
  });

  test('a renewed certificate is shown, and ctl trusts it', async () => {
    const broker = await secureLeveret();
    copyFileSync(pathOf('renewed'), broker.certfile);

    await hangUp(broker, 'Certificates read again');

    expect(await nameShownAt(broker.port)).toBe('renewed');
    expect(await runLeveret(['ctl', 'ping'], undefined, broker.env).ended).toMatchObject({ code: 0 });
  });

  test('an unusable certificate is logged, and the old one stays', async () => {
    const broker = await secureLeveret();
    writeFileSync(broker.certfile, 'half written');

    await hangUp(broker, 'The new certificates are unusable');

    expect(await nameShownAt(broker.port)).toBe('localhost');
  });
});

// util-linux's `script` provides the terminal, which closes when that program is killed.
test.runIf(process.platform === 'linux')('a broker whose terminal has closed goes on, and stops with 0', async () => {
  const [runDir, statusFile] = [scratchFolder(), fileWith('status', '')];
  const command = `${LEVERET_COMMAND.map((word) => `'${word}'`).join(' ')} --memory --port 0 --http-port 0`;
  const terminal = spawn('script', ['-qc', `trap '' HUP; ${command}; echo $? > '${statusFile}'`, '/dev/null'], {
    env: { ...process.env, SHELL: '/bin/sh', LEVERET_RUN_DIR: runDir },
  });
  onTestFinished(() => void terminal.kill('SIGKILL'));
  for await (const line of createInterface(terminal.stdout)) if (line.includes('Leveret is ready')) break;
  const { pid, url } = JSON.parse(readFileSync(join(runDir, readdirSync(runDir)[0] as string), 'utf8'));

  try {
    terminal.kill('SIGKILL');
    await once(terminal, 'exit');
    // A refused login is logged, and so writes to the closed terminal.
    expect((await fetch(`${url}/api/whoami`, { headers: { authorization: 'Basic eDp4' } })).status).toBe(401);
    expect((await fetch(`${url}/health`)).status).toBe(200);
  } finally {
    process.kill(pid, 'SIGTERM');
  }

  await expect.poll(() => readFileSync(statusFile, 'utf8'), { timeout: 10_000 }).toBe('0\n');
});

test.each([
  ['its port', (live: string) => live],
  ['a port that is closed', (_: string, dead: string) => dead],
])("ctl passes over a killed broker's file whose process id is in use again, and which names %s", async (_, urlOf) => {
  const env = { LEVERET_RUN_DIR: scratchFolder() };
  const killed = await startLeveret(['--memory'], undefined, env);
  const left = JSON.parse(readFileSync(join(env.LEVERET_RUN_DIR, `${killed.child.pid}.json`), 'utf8'));
  const live = await startLeveret(['--memory'], undefined, env);
  killed.child.kill('SIGKILL');
  await killed.ended;
  const reused = { ...left, pid: process.pid, url: urlOf(new URL(live.health).origin, left.url) };
  writeFileSync(join(env.LEVERET_RUN_DIR, `${process.pid}.json`), JSON.stringify(reused));

  const ending = await runLeveret(['ctl', '-s', 'list_vhosts'], undefined, env).ended;

  expect(ending).toEqual({ code: 0, lines: ['/'], stderr: '' });
});
