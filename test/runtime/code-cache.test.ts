import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { STARTED_CHANNEL } from '../../src/runtime/started.ts';
import { scratchFolder } from '../support/stage.ts';

/** A package whose bundle exports a word. Each run is a process that loads it, starts, and prints the word. */
function packaged() {
  const folder = scratchFolder();
  const [bundle, caches] = [join(folder, 'bundle.cjs'), join(folder, 'code-cache')];
  buildSync({
    entryPoints: ['src/runtime/code-cache.ts'],
    outfile: join(folder, 'load.cjs'),
    bundle: true,
    platform: 'node',
  });
  const program = `
    console.log(require('./load.cjs').requireBundle(${JSON.stringify(bundle)}).word);
    require('node:diagnostics_channel').channel('${STARTED_CHANNEL}').publish({});`;
  const build = (word: string) => writeFileSync(bundle, `module.exports = { word: '${word}' };`);
  build('old');
  return {
    caches,
    build,
    cacheFile: () => join(caches, readdirSync(caches)[0]),
    run: (env = {}) =>
      execFileSync(process.execPath, ['--eval', program], { cwd: folder, env, encoding: 'utf8' }).trim(),
  };
}

test('the first start writes a cache, which later starts accept', () => {
  const { run, cacheFile } = packaged();
  run();
  utimesSync(cacheFile(), 0, 0);

  expect(run()).toBe('old');
  expect(statSync(cacheFile()).mtimeMs).toBe(0);
});

test('a changed bundle of the same length does not run the old code', () => {
  const { run, build } = packaged();
  run();
  build('new');
  expect(run()).toBe('new');
});

test.each([
  ['empty', () => Buffer.alloc(0)],
  ['cut short', (bytes: Buffer) => bytes.subarray(0, -10)],
  ['overwritten', (bytes: Buffer) => Buffer.from(bytes).fill(0xff, 40)],
])('a cache that is %s is replaced', (_how, damage) => {
  const { run, cacheFile } = packaged();
  run();
  const damaged = damage(readFileSync(cacheFile()));
  writeFileSync(cacheFile(), damaged);

  expect(run()).toBe('old');
  expect(readFileSync(cacheFile())).not.toEqual(damaged);
});

test('it starts where no cache can be written', () => {
  const { run, caches } = packaged();
  writeFileSync(caches, 'a file in the way');
  expect(run()).toBe('old');
});

test('NODE_DISABLE_COMPILE_CACHE turns it off', () => {
  const { run, caches } = packaged();
  expect(run({ NODE_DISABLE_COMPILE_CACHE: '1' })).toBe('old');
  expect(existsSync(caches)).toBe(false);
});
