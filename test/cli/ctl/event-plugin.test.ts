import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { kit } from '../../support/kit.ts';
import { folderWith } from '../../support/operated.ts';
import { runLeveret } from '../../support/process.ts';
import { ctl } from './support.ts';

const enable = (env) => runLeveret(['plugins', 'enable', 'rabbitmq_event_exchange'], undefined, env).ended;

test('enabling the event exchange lists it in enabled_plugins, which switches it on', async () => {
  const folder = folderWith({ 'rabbitmq.conf': '', enabled_plugins: '[rabbitmq_management].' });

  expect(await enable({ LEVERET_CONFIG_DIR: folder })).toMatchObject({ code: 0 });

  expect(readFileSync(join(folder, 'enabled_plugins'), 'utf8')).toBe(
    '[rabbitmq_management,rabbitmq_event_exchange].\n',
  );
  const { client } = await kit({ config: join(folder, 'rabbitmq.conf') });
  await expect(client.checkExchange('amq.rabbitmq.event')).resolves.toBeDefined();
});

test('with no such file to write, it fails and names the setting', async () => {
  const { code, stderr } = await enable({});
  expect([code, stderr]).toEqual([70, expect.stringContaining('leveret.event_exchange = true')]);
});

function plugins(line: string, folder: string) {
  vi.stubEnv('LEVERET_CONFIG_DIR', folder);
  return ctl(line, 'plugins');
}

test('it counts as enabled only while it is on, and can be disabled again', async () => {
  const folder = folderWith({ enabled_plugins: '[rabbitmq_management,rabbitmq_event_exchange].' });
  const state = async () => [
    (await plugins('is_enabled rabbitmq_event_exchange', folder)).code,
    (await plugins('list -E -m', folder)).lines.includes('rabbitmq_event_exchange'),
  ];
  expect(await state()).toEqual([0, true]);

  expect(await plugins('disable rabbitmq_event_exchange', folder)).toMatchObject({ code: 0 });

  expect(await state()).toEqual([69, false]);
  expect(readFileSync(join(folder, 'enabled_plugins'), 'utf8')).toBe('[rabbitmq_management].\n');
});

test('disabling it fails while rabbitmq.conf keeps it on', async () => {
  const folder = folderWith({ 'rabbitmq.conf': 'leveret.event_exchange = true' });

  const { code, errors } = await plugins('disable rabbitmq_event_exchange', folder);
  expect([code, errors]).toEqual([70, expect.stringContaining('leveret.event_exchange = false')]);
});

test('a file that cannot be written gets one line', async () => {
  const { code, stderr } = await enable({ RABBITMQ_ENABLED_PLUGINS_FILE: join(folderWith({}), 'absent', 'plugins') });

  expect(code).not.toBe(0);
  expect(stderr).toContain('cannot be written');
  expect(stderr).not.toContain('    at ');
});
