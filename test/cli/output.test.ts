// What the command does when its standard output cannot take everything.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { LEVERET_COMMAND } from '../support/process.ts';
import { scratchFolder, stage } from '../support/stage.ts';

/** Runs a bash script in which `"$@"` is the command. The exit code is the command's, even in a pipeline. */
function runInShell(script: string, args: string[], cwd = scratchFolder()) {
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) => {
    const shellArgs = ['-o', 'pipefail', '-c', script, 'bash', ...LEVERET_COMMAND, ...args];
    execFile('bash', shellArgs, { cwd }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

async function queueOf(bodies: string[]) {
  const broker = await stage();
  const client = await broker.client();
  await client.assertQueue('jobs');
  await client.send('jobs', bodies);
  return { client, consume: ['consume', 'jobs', '--url', broker.url] };
}

const bodiesOf = (count: number, bytes: number) => Array.from({ length: count }, (_, n) => `${n}`.padEnd(bytes, '.'));
const oneLineWith = (cause: string) => expect.stringMatching(new RegExp(`^leveret: [^\\n]*${cause}[^\\n]*\\n$`));

describe.skipIf(process.platform !== 'linux')('standard output', { timeout: 60_000 }, () => {
  test.each([[['-n', '3']], [['-n', '5']], [[]]])(
    'consume %j leaves a message that fits only partly into a file in the queue',
    async (flags) => {
      const bodies = bodiesOf(5, 400);
      const { client, consume } = await queueOf(bodies);
      const folder = scratchFolder();

      const ending = await runInShell('ulimit -f 1; "$@" > out', [...consume, ...flags], folder);

      expect(ending).toMatchObject({ code: 1, stderr: oneLineWith('EFBIG') });
      expect(readFileSync(join(folder, 'out'), 'utf8').split('\n').slice(0, -1)).toEqual(bodies.slice(0, 2));
      expect(await client.drainTexts('jobs')).toEqual(bodies.slice(2));
    },
  );

  test('consume takes nothing if the disk is full', async () => {
    const { client, consume } = await queueOf(['a', 'b']);

    expect(await runInShell('"$@" > /dev/full', consume)).toMatchObject({ code: 1, stderr: oneLineWith('ENOSPC') });
    expect(await client.drainTexts('jobs')).toEqual(['a', 'b']);
  });

  test.each([500, 1500])('consume -n %i loses nothing to a reader that leaves early', async (count) => {
    const bodies = bodiesOf(count, 2000);
    const { client, consume } = await queueOf(bodies);

    const ending = await runInShell('"$@" | head -3', [...consume, '-n', `${count}`]);

    expect(ending).toMatchObject({ code: 1, stderr: oneLineWith('reader closed the pipe') });
    expect(await client.depth('jobs')).toBe(count);
  });

  test('consume -n takes exactly that many through a pipe whose reader takes them all', async () => {
    const { client, consume } = await queueOf(bodiesOf(2503, 10));

    expect(await runInShell('"$@" | wc -l', [...consume, '-n', '2500'])).toMatchObject({ code: 0, stdout: '2500\n' });
    expect((await client.drain('jobs')).map(({ fields }) => fields.redelivered)).toEqual([false, false, false]);
  });

  test.each([
    ['ulimit -f 1; "$@" > out', 'EFBIG'],
    ['"$@" > /dev/full', 'ENOSPC'],
  ])('any other command fails too under %s', async (script, cause) => {
    expect(await runInShell(script, ['ctl', 'help'])).toMatchObject({ code: 1, stderr: oneLineWith(cause) });
  });
});
