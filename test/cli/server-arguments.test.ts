import { once } from 'node:events';
import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { fileWith } from '../support/operated.ts';
import { CLI, runNode } from '../support/process.ts';
import { scratchFolder } from '../support/stage.ts';

function runServer(args: string[], env = {}) {
  const link = join(scratchFolder(), 'rabbitmq-server');
  symlinkSync(CLI, link);
  return runNode([link, '--memory', '--port', '0', '--http-port', '0', ...args], undefined, env);
}

const urlIn = (log: string) => /"url":"(amqp:[^"]+)"/.exec(log)?.[1];

async function heartbeatAt(url) {
  const model = await connect(url);
  await model.close();
  return model.connection.heartbeat;
}

test("rabbitmq-server obeys Erlang's arguments, and passes over stray words", async () => {
  const { output } = runServer(['/etc/rabbitmq/rabbitmq.conf', 'start', '-hidden', '-rabbit', 'heartbeat', '15']);
  const url = await new Promise((resolve) => output.on('line', (line) => urlIn(line) && resolve(urlIn(line))));

  expect(await heartbeatAt(url)).toBe(15);
});

test('with -detached it returns, and the broker goes on', async () => {
  const [RABBITMQ_LOGS, RABBITMQ_PID_FILE] = ['log', 'pid'].map((name) => join(scratchFolder(), name));
  const { child } = runServer(['-detached', '-rabbit', 'heartbeat', '15'], { RABBITMQ_LOGS, RABBITMQ_PID_FILE });
  onTestFinished(async () => {
    process.kill(Number(readFileSync(RABBITMQ_PID_FILE, 'utf8')));
    await vi.waitUntil(() => !existsSync(RABBITMQ_PID_FILE), 60_000);
  }, 60_000);

  expect(await once(child, 'close')).toEqual([0, null]);
  const url = await vi.waitUntil(() => existsSync(RABBITMQ_LOGS) && urlIn(readFileSync(RABBITMQ_LOGS, 'utf8')), 60_000);
  expect(await heartbeatAt(url)).toBe(15);
}, 120_000);

test('with -detached, a fault in the configuration is still reported', async () => {
  const { ended } = runServer(['-detached', '--config', fileWith('a.conf', 'heartbeat = soon')]);

  expect(await ended).toMatchObject({ code: 1, stderr: expect.stringContaining('a.conf:1: heartbeat must be') });
});
