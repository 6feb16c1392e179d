import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { fileWith, operatedStage, PASSWORD, userWith } from '../../support/operated.ts';
import { scratchFolder } from '../../support/stage.ts';

const DEFINITIONS = {
  ...userWith('ada'),
  users: [
    { name: 'guest', password: 'guest', tags: ['administrator'] },
    { name: 'ada', password: PASSWORD, tags: [] },
  ],
};

async function brokerThatSkips(skips: boolean) {
  const file = fileWith('definitions.json', DEFINITIONS);
  const config = fileWith('rabbitmq.conf', `load_definitions = ${file}\ndefinitions.skip_if_unchanged = ${skips}`);
  const { options } = await loadConfiguration({ config, dataDir: scratchFolder(), port: 0, httpPort: 0 }, {});
  return Object.assign(await operatedStage(options), { file });
}

test.each([
  ['deleted user', 'DELETE', undefined],
  ['changed password', 'PUT', { password: 'changed', tags: [] }],
])('with skip_if_unchanged, a %s holds after a restart and after a crash', async (_, method, body) => {
  const broker = await brokerThatSkips(true);
  await broker.api(method, '/users/ada', body);

  for (const stop of ['restart', 'crash'] as const) {
    await broker[stop]();
    await expect(broker.logIn('ada')).rejects.toThrow('403');
  }
});

test('definitions are loaded again when they say something else, and not when they are only saved again', async () => {
  const broker = await brokerThatSkips(true);
  await broker.api('DELETE', '/users/ada');

  await broker.restart(async () => writeFileSync(broker.file, `\ufeff${JSON.stringify(DEFINITIONS)}\r\n`));
  await expect(broker.logIn('ada')).rejects.toThrow('403');

  const more = { ...DEFINITIONS, queues: [{ vhost: '/', name: 'jobs' }] };
  await broker.restart(async () => writeFileSync(broker.file, JSON.stringify(more)));
  expect(await (await broker.logIn('ada')).depth('jobs')).toBe(0);
});

test('without skip_if_unchanged, each start loads them', async () => {
  const broker = await brokerThatSkips(false);
  await broker.api('DELETE', '/users/ada');

  await broker.restart();

  await expect(broker.logIn('ada')).resolves.toBeDefined();
});
