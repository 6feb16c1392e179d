// Never write the fixtures again: they stand for users' data. Those named `released-*` are from commit 736a427.
import { expect, test } from 'vitest';
import { FORMAT_KEY } from '../../src/storage/format/keys.ts';
import { operatedStage } from '../support/operated.ts';
import { stage } from '../support/stage.ts';
import { backupOf, restored } from './backup/backing-up.ts';
import { copyOf, edit, storeCommand } from './damaging.ts';
import { expectAdditions } from './format-3-data.ts';
import { expectPosition } from './format-4-data.ts';
import { expectParts } from './format-5-data.ts';
import { expectWhole, FORMAT_1_QUORUM } from './sample-data.ts';

const fixture = (name: string) => copyOf(new URL(`../fixtures/${name}`, import.meta.url));

async function formatOf(dataDir: string): Promise<number | undefined> {
  let format: number | undefined;
  await edit(dataDir, async (engine) => {
    format = (await engine.get([FORMAT_KEY]))[0]?.readUInt32BE(4);
  });
  return format;
}

test.each(['stopped', 'killed'] as const)('a store of format 1 whose broker was %s opens whole', async (ending) => {
  const dataDir = fixture(`released-${ending}`);
  expect(await storeCommand('check', dataDir)).toMatchObject({ code: 0 });
  expect(await formatOf(dataDir)).toBe(1);

  const broker = await stage({ dataDir });

  expect(await expectWhole(broker.url, broker.advance)).toEqual({ quorum: FORMAT_1_QUORUM[ending], deadLetters: [] });
  expect(await broker.recordCount('bodies', 'releases', 'sweeps')).toBe(0);
  await broker.close();
  expect(await formatOf(dataDir)).toBe(5);
  expect(await storeCommand('check', dataDir)).toMatchObject({ code: 0 });
});

test('a crash right after the migration loses nothing', async () => {
  const broker = await stage({ dataDir: fixture('released-killed') });

  await broker.crash();

  expect(await expectWhole(broker.url, broker.advance)).toMatchObject({ quorum: FORMAT_1_QUORUM.killed });
});

test.each([2, 3, 4, 5])('a store of format %i opens whole', async (format) => {
  const dataDir = fixture(`format-${format}`);
  expect(await formatOf(dataDir)).toBe(format);
  expect(await storeCommand('check', dataDir)).toMatchObject({ code: 0 });

  const broker = await stage({ dataDir });
  // Years are about to pass, in which a shovel that is held up would try again each second.
  broker.core.linkParameters.deleteAllOf('/');

  expect(await expectWhole(broker.url, broker.advance)).toEqual({
    quorum: [
      ['returned first', 1],
      ['returned last', 1],
      ['held', 1],
      ['ready', undefined],
    ],
    deadLetters: ['dead'],
  });
  expect(await broker.recordCount('bodies', 'releases', 'sweeps')).toBe(0);
});

test('what format 3 has added is read back', async () => {
  await expectAdditions(await operatedStage({ dataDir: fixture('format-3'), mqttPort: 0 }));
});

test('what format 4 has added is read back, also from a backup', async () => {
  const broker = await operatedStage({ dataDir: fixture('format-4') });
  const dataDir = await restored(await backupOf(broker));

  await expectPosition(broker);
  await expectPosition(await operatedStage({ dataDir }));
});

test('what format 5 has added is read back, also from a backup', async () => {
  const broker = await operatedStage({ dataDir: fixture('format-5') });
  const dataDir = await restored(await backupOf(broker));

  await expectParts(broker);
  await expectParts(await operatedStage({ dataDir }));
});
