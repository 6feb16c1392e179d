// What a restored backup holds.
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { durableStage, stage } from '../../support/stage.ts';
import { problemsIn } from '../../support/store-check.ts';
import { copyOf } from '../damaging.ts';
import { expectWhole, fill, SAMPLE_DEFINITIONS } from '../sample-data.ts';
import { backupOf, restored } from './backing-up.ts';
import { expectSoundBackups } from './traffic.ts';

describe.each([
  { store: 'LevelDB', start: durableStage, backups: 6 },
  { store: 'memory', start: stage, backups: 3 },
])('of a broker on $store', ({ start, backups }) => {
  test(`${backups} backups under confirmed traffic each restore to a state that existed`, {
    timeout: 180_000,
  }, async () => {
    await expectSoundBackups(await start({ httpPort: 0, vhosts: ['shop'] }), backups);
  });

  test('users, policies and every kind of queue come back, and delivered messages as after a crash', async () => {
    const broker = await start({ httpPort: 0, definitions: SAMPLE_DEFINITIONS });
    await fill(broker.url);
    await broker.engine.idle();

    const again = await stage({ dataDir: await restored(await backupOf(broker)) });

    expect(await expectWhole(again.url, again.advance)).toEqual({
      quorum: [
        ['returned first', 1],
        ['returned last', 1],
        ['held', 1],
        ['ready', undefined],
      ],
      deadLetters: ['dead'],
    });
  });

  test('what a restart drops is not restored, and every message is marked redelivered', async () => {
    const broker = await start({ httpPort: 0 });
    const client = await broker.client();
    await client.assertQueue('jobs');
    await client.assertQueue('private', { exclusive: true });
    await client.send('jobs', 'transient', {});
    await client.send('jobs', 'persistent');

    const again = await (await stage({ dataDir: await restored(await backupOf(broker)) })).client();

    expect(await again.drain('jobs')).toMatchObject([
      { content: Buffer.from('persistent'), fields: { redelivered: true } },
    ]);
    await expect(again.checkQueue('private')).rejects.toThrow('NOT_FOUND');
    expect((await client.take('jobs')).fields.redelivered, 'the running broker is as it was').toBe(false);
  });
});

test('a store that an earlier release wrote is backed up and restored', async () => {
  const broker = await stage({ httpPort: 0, dataDir: copyOf(new URL('../../fixtures/format-1', import.meta.url)) });

  const dataDir = await restored(await backupOf(broker));

  expect(await problemsIn(dataDir)).toEqual([]);
  expect(await (await (await stage({ dataDir })).client()).drainTexts('purged')).toEqual(['after the purge']);
});

test('a backup of format 1, as it was first written, is restored', async () => {
  const file = fileURLToPath(new URL('../../fixtures/format-1.backup', import.meta.url));

  const broker = await stage({ dataDir: await restored(file) });

  expect(await (await broker.client()).drainTexts('jobs')).toEqual(['first', 'second']);
});
