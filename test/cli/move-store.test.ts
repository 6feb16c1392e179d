import {
  cpSync,
  existsSync,
  promises as fs,
  mkdirSync,
  readdirSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { moveStoreIfNeeded } from '../../src/cli/move-store.ts';
import { silentLogger } from '../../src/runtime/logger.ts';
import { startBroker } from '../../src/server/index.ts';
import { scratchFolder } from '../support/stage.ts';

type Operation = (...args: unknown[]) => Promise<unknown>;

async function storeWithOneMessage(dataDir: string): Promise<string> {
  const broker = await startBroker({ port: 0, dataDir, definitions: { queues: [{ name: 'jobs' }] } });
  await broker.publish('', 'jobs', 'kept');
  await broker.close();
  return dataDir;
}

async function firstMessageIn(dataDir: string) {
  const broker = await startBroker({ port: 0, dataDir });
  try {
    for await (const { text } of broker.consume('jobs')) return text;
  } finally {
    await broker.close();
  }
}

function folders() {
  const volume = realpathSync(scratchFolder());
  return { volume, previous: join(volume, 'leveret'), current: join(volume, 'mnesia', 'leveret') };
}

/** Puts `replacement` in front of some functions of `node:fs/promises`. Returns the way to undo that. */
function intercept(names: string[], replacement: (name: string, real: Operation, args: unknown[]) => Promise<unknown>) {
  const functions = fs as unknown as Record<string, Operation>;
  const spies = names.map((name) => {
    const real = functions[name] as Operation;
    return vi.spyOn(functions, name).mockImplementation((...args) => replacement(name, real, args));
  });
  const undo = () => {
    for (const spy of spies) spy.mockRestore();
    syncBuiltinESMExports();
  };
  syncBuiltinESMExports();
  onTestFinished(undo);
  return undo;
}

/** After so many steps nothing more happens, as after a crash. A copy that is cut lacks its logs. */
function crashAfter(steps: number, isAcrossFileSystems: boolean) {
  const isMounted = (path: unknown) => String(path).includes('mnesia');
  let remaining = steps;
  const undo = intercept(
    ['mkdir', 'rmdir', 'symlink', 'rename', 'cp', 'open', 'rm'],
    async (name, real, [from, to, ...rest]) => {
      if (remaining === 0 && name === 'cp') {
        cpSync(String(from), String(to), { recursive: true, filter: (path) => !path.endsWith('.log') });
      }
      if (--remaining < 0) throw new Error('crash');
      if (isAcrossFileSystems && name === 'rename' && isMounted(from) !== isMounted(to)) {
        throw Object.assign(new Error('cross-device link'), { code: 'EXDEV' });
      }
      return real(from, to, ...rest);
    },
  );
  return { undo, happened: () => remaining < 0 };
}

test.each([
  ['within a file system', false, 10],
  ['across file systems', true, 25],
])('a move %s is completed after a crash at any step', async (_, isAcross, fewestSteps) => {
  const original = await storeWithOneMessage(scratchFolder());
  let steps = 0;
  for (let hasCrashed = true; hasCrashed; steps++) {
    const { volume, previous, current } = folders();
    cpSync(original, previous, { recursive: true });
    const crash = crashAfter(steps, isAcross);
    await moveStoreIfNeeded(previous, current, silentLogger).catch((error) =>
      expect(error.message).toContain('(crash)'),
    );
    hasCrashed = crash.happened();
    crash.undo();

    const recovery = crashAfter(Infinity, isAcross);
    expect(await moveStoreIfNeeded(previous, current, silentLogger)).toBe(current);
    recovery.undo();

    expect(await firstMessageIn(current)).toBe('kept');
    expect([readdirSync(volume), readdirSync(join(volume, 'mnesia'))]).toEqual([['mnesia'], ['leveret']]);
  }
  expect(steps).toBeGreaterThan(fewestSteps);
});

/** As if the new folder were on another file system. `fail` may throw in the place of a step. */
function acrossFileSystems(fail: (name: string, from: string, to: string) => void = () => {}) {
  return intercept(['rename', 'cp'], async (name, real, [from, to, ...rest]) => {
    if (name === 'rename' && String(from).includes('mnesia') !== String(to).includes('mnesia')) {
      throw Object.assign(new Error('cross-device link'), { code: 'EXDEV' });
    }
    fail(name, String(from), String(to));
    return real(from, to, ...rest);
  });
}

test('a copy that fills the disk is removed, and the store stays where it was', async () => {
  const { previous, current } = folders();
  await storeWithOneMessage(previous);
  acrossFileSystems((name, from, to) => {
    if (name !== 'cp') return;
    cpSync(from, to, { recursive: true, filter: (path) => !/(\.log|LOCK)$/.test(path) });
    throw new Error('no space left on device');
  });

  await expect(moveStoreIfNeeded(previous, current, silentLogger)).rejects.toThrow(
    `(no space left on device). Fix that and start again, or set LEVERET_DATA_DIR=${previous}.`,
  );

  expect(readdirSync(`${current}.moving`)).toEqual([]);
  expect(await firstMessageIn(previous)).toBe('kept');
});

test('a new folder that holds other files stops the move before it begins', async () => {
  const { previous, current } = folders();
  await storeWithOneMessage(previous);
  mkdirSync(current, { recursive: true });
  writeFileSync(join(current, 'notes'), '');
  acrossFileSystems();

  await expect(moveStoreIfNeeded(previous, current, silentLogger)).rejects.toThrow(`LEVERET_DATA_DIR=${previous}.`);

  expect(await firstMessageIn(previous)).toBe('kept');
});

test('a store that an earlier release makes after a move was cut short does not displace the moved one', async () => {
  const { previous, current } = folders();
  await storeWithOneMessage(previous);
  const undo = acrossFileSystems((_name, _from, to) => {
    if (to === current) throw new Error('crash');
  });
  await expect(moveStoreIfNeeded(previous, current, silentLogger)).rejects.toThrow(join(`${current}.moving`, 'whole'));
  undo();
  await (await startBroker({ port: 0, dataDir: previous })).close();

  await expect(moveStoreIfNeeded(previous, current, silentLogger)).rejects.toThrow('hold a store');

  expect(await firstMessageIn(current)).toBe('kept');
});

test('two stores stop the start, and both stay', async () => {
  const { previous, current } = folders();
  for (const folder of [previous, current]) await storeWithOneMessage(folder);

  await expect(moveStoreIfNeeded(previous, current, silentLogger)).rejects.toThrow(
    `Both ${previous} and ${current} hold a store`,
  );

  expect([await firstMessageIn(previous), await firstMessageIn(current)]).toEqual(['kept', 'kept']);
});

// The table of mounts is Linux's, where the image runs.
test.runIf(process.platform === 'linux')(
  'an old folder that is a volume of its own stays in use, even while empty',
  async () => {
    const { previous, current } = folders();
    mkdirSync(previous);
    intercept(['readFile'], async () => `812 790 8:1 /volumes/broker/_data ${previous} rw - ext4 /dev/sda1 rw\n`);

    expect(await moveStoreIfNeeded(previous, current, silentLogger)).toBe(previous);
  },
);

test('an old folder that is a link stays in use', async () => {
  const { previous, current } = folders();
  symlinkSync(await storeWithOneMessage(scratchFolder()), previous, 'junction');

  expect(await moveStoreIfNeeded(previous, current, silentLogger)).toBe(previous);
  expect(existsSync(current)).toBe(false);
});
