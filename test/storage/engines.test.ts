import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { LevelEngine } from '../../src/storage/engines/level-engine.ts';
import { MemoryEngine } from '../../src/storage/engines/memory-engine.ts';
import { scratchFolder } from '../support/stage.ts';
import { testEngine } from './engine-contract.ts';

describe('the memory engine', () => testEngine(async () => new MemoryEngine()));
describe('the LevelDB engine', () => testEngine(() => LevelEngine.open(scratchFolder())));

describe('the data folder', () => {
  test('is made, and hides itself from git', async () => {
    const folder = join(scratchFolder(), 'a', 'b');
    await (await LevelEngine.open(folder)).close();
    expect(readFileSync(join(folder, '.gitignore'), 'utf8')).toBe('*\n');
  });

  test('hides nothing if other things are in it', async () => {
    const folder = scratchFolder();
    writeFileSync(join(folder, 'thesis.txt'), '');
    await (await LevelEngine.open(folder)).close();
    expect(existsSync(join(folder, '.gitignore'))).toBe(false);
  });

  test('opens once at a time, however it is spelt', async () => {
    const folder = scratchFolder();
    const first = await LevelEngine.open(folder);
    await expect(LevelEngine.open(`${folder}/leveldb/..`)).rejects.toMatchObject({ code: 'LEVERET_DATA_LOCKED' });
    await first.close();
    await (await LevelEngine.open(folder)).close();
  });

  test('cannot be a file', async () => {
    const file = join(scratchFolder(), 'file');
    writeFileSync(file, '');
    await expect(LevelEngine.open(file)).rejects.toThrow(/cannot be opened .* choose another folder/);
  });
});
