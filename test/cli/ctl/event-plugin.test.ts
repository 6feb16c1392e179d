import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { kit } from '../../support/kit.ts';
import { folderWith } from '../../support/operated.ts';
import { runLeveret } from '../../support/process.ts';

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
