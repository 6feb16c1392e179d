// `leveret backup` and `leveret restore` as processes, and the file that they leave.
import { execFile } from 'node:child_process';
import { lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adminUrlOf, backupOf, inTheMiddle, JOBS, restored, withJobs } from '../storage/backup/backing-up.ts';
import { fileWith } from '../support/operated.ts';
import { LEVERET_COMMAND, runLeveret, startLeveret } from '../support/process.ts';
import { clientFor, scratchFolder, stage } from '../support/stage.ts';

const PATIENTLY = { timeout: 60_000 };

/** Runs a bash script in which `"$@"` is the command with these arguments. */
function inShell(script: string, cwd: string, ...args: string[]) {
  return new Promise((resolve) => {
    execFile('bash', ['-c', script, 'bash', ...LEVERET_COMMAND, ...args], { cwd }, (error, _stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stderr }),
    );
  });
}

describe('the commands', { timeout: 120_000 }, () => {
  test('find the broker as ctl does, show progress, and bring its messages back', async () => {
    const [cwd, env] = [scratchFolder(), { LEVERET_RUN_DIR: scratchFolder() }];
    const { url } = await startLeveret(['start'], cwd, env);
    await withJobs({ client: () => clientFor(url) });

    expect(await runLeveret(['backup', 'my broker.backup'], cwd, env).ended).toEqual({
      code: 0,
      lines: [expect.stringMatching(/^Backed up rabbit.*: \d+ records, 3 MiB, in my broker\.backup\.$/)],
      stderr: expect.stringMatching(/^Backing up: \d+ records, 1 MiB\n/),
    });
    const [verified, done] = await Promise.all([
      runLeveret(['restore', 'my broker.backup', '--verify-only'], cwd).ended,
      runLeveret(['restore', 'my broker.backup', '--data-dir', 'new/data'], cwd).ended,
    ]);

    expect(verified).toMatchObject({ code: 0, lines: [expect.stringMatching(/^The backup of .* is whole\.$/)] });
    expect(done).toEqual({
      code: 0,
      lines: [expect.stringMatching(/^Restored the backup of rabbit.* from 2.*Z .* to new\/data\.$/)],
      stderr: expect.stringMatching(/^Verifying: \d+%.*\nRestoring: \d+%/s),
    });
    const again = await (await stage({ dataDir: join(cwd, 'new/data') })).client();
    expect((await again.receive('jobs', JOBS.length)).map(({ content }) => String(content))).toEqual(JOBS);
  });

  test('fail with one line and exit 1', async () => {
    const cwd = dirname(fileWith('notes.txt', 'mine'));

    const [backup, restore] = await Promise.all([
      runLeveret(['backup', 'file'], cwd).ended,
      runLeveret(['restore', 'notes.txt', '--data-dir', 'data'], cwd).ended,
    ]);

    expect(backup).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^leveret: No backup .* unable to find .*\n$/),
    });
    expect(restore).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^leveret: notes.txt cannot be restored: .*\n$/),
    });
    expect(readdirSync(cwd)).toEqual(['notes.txt']);
  });
});

test('only an earlier backup or an empty file is replaced', async () => {
  const broker = await stage({ httpPort: 0 });
  const [notes, empty] = [fileWith('notes.txt', 'mine'), fileWith('empty', '')];

  await expect(backupOf(broker, notes)).rejects.toThrow('exists, and is not an earlier backup');
  await expect(backupOf(broker, dirname(notes))).rejects.toThrow('is a folder');
  await expect(backupOf(broker, join(dirname(notes), 'missing', 'file'))).rejects.toThrow('there is no folder');
  expect(readFileSync(notes, 'utf8')).toBe('mine');

  const firstBytes = statSync(await backupOf(broker, empty)).size;
  expect(statSync(await backupOf(await withJobs(broker), empty)).size).toBeGreaterThan(firstBytes);
});

describe.skipIf(process.platform === 'win32')('on POSIX', { timeout: 120_000 }, () => {
  test('only its owner can read the file, also through a link to one that others could read', async () => {
    const [target, link] = [fileWith('target', ''), join(scratchFolder(), 'link')];
    symlinkSync(target, link);

    await backupOf(await stage({ httpPort: 0 }), link);

    expect(lstatSync(link).isSymbolicLink()).toBe(true);
    expect(statSync(target).mode & 0o777).toBe(0o600);
    await restored(target);
  });

  test.each(['SIGINT', 'SIGKILL'] as const)(
    '%s leaves the earlier backup, and no other that is whole',
    async (signal) => {
      const broker = await withJobs(await stage({ httpPort: 0 }));
      const file = await backupOf(broker);
      const earlier = readFileSync(file);
      const partials = () =>
        readdirSync(dirname(file)).flatMap((name) => (name.endsWith('.partial') ? join(dirname(file), name) : []));
      const { child, ended } = runLeveret(['backup', file, '--url', adminUrlOf(broker)]);
      inTheMiddle(broker.store, () => ended);
      await expect.poll(() => partials().map((path) => statSync(path).size)[0] ?? 0, PATIENTLY).toBeGreaterThan(0);

      child.kill(signal);
      await ended;

      expect(child.signalCode).toBe(signal);
      expect(readFileSync(file).equals(earlier)).toBe(true);
      expect(partials()).toHaveLength(signal === 'SIGKILL' ? 1 : 0);
      for (const partial of partials()) {
        expect(statSync(partial).mode & 0o777).toBe(0o600);
        await expect(restored(partial)).rejects.toThrow('cut short');
      }
    },
  );

  test('a backup that runs out of room says so, and leaves nothing', async () => {
    const [broker, cwd] = [await withJobs(await stage({ httpPort: 0 })), scratchFolder()];

    const result = await inShell('ulimit -f 1500; exec "$@"', cwd, 'backup', 'file', '-q', '--url', adminUrlOf(broker));

    expect(result).toEqual({ code: 1, stderr: expect.stringContaining('file cannot be written (EFBIG') });
    expect(readdirSync(cwd)).toEqual([]);
  });

  test('a restore that runs out of room says so, and is not served', async () => {
    const [file, dataDir] = [await backupOf(await withJobs(await stage({ httpPort: 0 }))), scratchFolder()];

    const result = await inShell('ulimit -f 1500; exec "$@"', dataDir, 'restore', file, '-q', '--data-dir', '.');

    expect(result).toEqual({
      code: 1,
      stderr: expect.stringMatching(/failed \(.*too large\)\. Delete that data folder/),
    });
    await expect(stage({ dataDir })).rejects.toThrow('a restore that did not finish');
  });

  test('- writes to a pipe', async () => {
    const [broker, cwd] = [await withJobs(await stage({ httpPort: 0 })), scratchFolder()];

    const result = await inShell('set -o pipefail; "$@" | cat > file', cwd, 'backup', '-', '--url', adminUrlOf(broker));

    expect(result).toEqual({ code: 0, stderr: expect.stringContaining('Backed up ') });
    await restored(join(cwd, 'file'));
  });
});
