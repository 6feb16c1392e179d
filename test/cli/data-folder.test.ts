import { existsSync, readdirSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfiguration } from '../../src/cli/config/configuration.ts';
import { startLeveret } from '../support/process.ts';
import { clientFor, scratchFolder } from '../support/stage.ts';

/** A volume as the image sees it, with a broker that runs on the old folder and holds one message. */
async function volumeInUse() {
  const volume = scratchFolder();
  const [previous, mnesia] = [join(volume, 'leveret'), join(volume, 'mnesia')];
  const old = await startLeveret(['--data-dir', previous]);
  const client = await clientFor(old.url);
  await client.assertQueue('jobs');
  await client.send('jobs', 'kept');
  return { old, client, previous, mnesia, env: { RABBITMQ_MNESIA_BASE: mnesia, LEVERET_PREVIOUS_DATA_DIR: previous } };
}

test.each([
  [{ RABBITMQ_MNESIA_BASE: '/base' }, '/base/leveret'],
  [{ RABBITMQ_MNESIA_BASE: '/base', RABBITMQ_MNESIA_DIR: '/node' }, '/node/leveret'],
  [{ RABBITMQ_MNESIA_DIR: '/node', LEVERET_DATA_DIR: '/own' }, '/own'],
])('with %j, the data is in %s', async (env, folder) => {
  expect((await loadConfiguration({}, env)).options.dataDir).toBe(resolve(folder));
});

test('a store in the old folder is moved into the one that RabbitMQ would use', async () => {
  const { old, previous, mnesia, env } = await volumeInUse();
  old.child.kill('SIGKILL');
  await old.ended;

  const { url, dataDir } = await startLeveret([], scratchFolder(), env);

  expect(dataDir).toBe(join(mnesia, 'leveret'));
  expect(await (await clientFor(url)).drainTexts('jobs')).toEqual(['kept']);
  expect([existsSync(previous), readdirSync(mnesia)]).toEqual([false, ['leveret']]);
});

test('a store that a broker is using is not moved, nor touched', async () => {
  const { client, previous, env } = await volumeInUse();
  const files = () =>
    readdirSync(previous, { recursive: true, encoding: 'utf8' }).map((name) => [
      name,
      statSync(join(previous, name)).ino,
    ]);
  const before = files();

  await expect(startLeveret([], scratchFolder(), env)).rejects.toThrow(
    'is in use by another broker, and cannot be moved',
  );

  expect(files()).toEqual(before);
  expect(await client.drainTexts('jobs')).toEqual(['kept']);
});
