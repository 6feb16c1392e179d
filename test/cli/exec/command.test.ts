import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { describe, expect, onTestFinished, test } from 'vitest';
import { fileWith } from '../../support/operated.ts';
import { LEVERET_COMMAND, runLeveret } from '../../support/process.ts';
import { scratchFolder } from '../../support/stage.ts';
import { inNode, lineReader, runExec } from './support.ts';

test('the command keeps its input, its outputs and its exit code', async () => {
  const run = runExec([], inNode('process.stdin.pipe(process.stdout); console.error("oops"); process.exitCode = 42'));

  run.child.stdin.end('one\ntwo\n');

  expect(await run.ended).toEqual({ code: 42, lines: ['one', 'two'], stderr: 'oops\n' });
});

test.each([[['--']], [[]]])('after %j, the arguments reach the command as they are', async (separator) => {
  const script = fileWith('print.cjs', 'console.log(JSON.stringify(process.argv.slice(2)))');
  const args = ['--port', '1', '--help', '--', '', 'a b', '$HOME; *', '"\''];

  const { lines } = await runLeveret(['exec', ...separator, process.execPath, script, ...args]).ended;

  expect(JSON.parse(lines[0])).toEqual(args);
});

test.each([
  [['no-such-command'], 127, 'leveret: no-such-command: command not found\n'],
  [[], 1, "error: missing required argument 'command'\n"],
  [[''], 1, 'error: the command must not be empty\n'],
])('the command %j gives %i', async (command, code, stderr) => {
  expect(await runExec([], command).ended).toEqual({ code, lines: [], stderr });
});

/** Prints each signal that it gets. After SIGTERM it makes one more request of the broker, and exits. */
const PRINTS_SIGNALS = `
for (const signal of ['SIGINT', 'SIGHUP', 'SIGQUIT', 'SIGUSR2']) process.on(signal, () => console.log(signal));
process.on('SIGTERM', async () => {
  console.log('health', (await fetch(new URL(process.env.LEVERET_HTTP_URL).origin + '/health')).status);
  process.exit(7);
});
setTimeout(() => process.exit(99), 30_000);
console.log('ready', process.ppid);`;

const execPrintingSignals = (...wrapper: string[]) => [
  ...LEVERET_COMMAND,
  ...['exec', '--', ...wrapper, process.execPath, fileWith('signals.cjs', PRINTS_SIGNALS)],
];

/** The child must lead a process group. */
async function whenReady(child: ChildProcessWithoutNullStreams) {
  const ended = once(child, 'close');
  onTestFinished(() => void (child.exitCode ?? child.signalCode ?? process.kill(-child.pid, 'SIGKILL')));
  const nextLine = lineReader(createInterface(child.stdout));
  const execPid = Number((await nextLine()).split(' ')[1]);
  return { child, ended, nextLine, execPid };
}

const startInOwnGroup = ([file, ...args]: string[]) => whenReady(spawn(file, args, { detached: true }));

/** Signals are forwarded in order, so a second copy of an earlier one would be printed before the health. */
async function expectNoMoreSignals({ execPid, nextLine, ended }: Awaited<ReturnType<typeof whenReady>>) {
  process.kill(execPid, 'SIGTERM');
  expect(await nextLine()).toBe('health 200');
  expect(await ended).toEqual([7, null]);
}

// On Windows, one process cannot send another a signal that it could handle.
describe.skipIf(process.platform === 'win32')('on POSIX', () => {
  test('a file that may not be run gives 126', async () => {
    expect(await runExec([], [fileWith('notes.txt', 'text')]).ended).toMatchObject({
      code: 126,
      stderr: expect.stringMatching(/notes.txt: cannot be run .*EACCES/),
    });
  });

  test.each([
    ['SIGINT', [null, 'SIGINT']],
    ['SIGKILL', [null, 'SIGKILL']],
    ['SIGPIPE', [141, null]],
  ])('when the command dies of %s, exec cleans up and ends with %j', async (signal, ending) => {
    const TMPDIR = scratchFolder();
    const run = runExec([], ['sh', '-c', `kill -${signal.slice(3)} $$`], { TMPDIR });

    expect(await once(run.child, 'close')).toEqual(ending);
    expect(readdirSync(TMPDIR).filter((name) => name.startsWith('leveret'))).toEqual([]);
  });

  test('each signal to exec alone reaches the command once, and the broker stays up', async () => {
    const run = await startInOwnGroup(execPrintingSignals());

    for (const signal of ['SIGINT', 'SIGINT', 'SIGHUP', 'SIGQUIT', 'SIGUSR2']) {
      process.kill(run.execPid, signal);
      expect(await run.nextLine()).toBe(signal);
    }

    await expectNoMoreSignals(run);
  });

  test.each(['SIGINT', 'SIGHUP'])('%s to the process group arrives once, even if npm forwards it', async (signal) => {
    const run = await startInOwnGroup(execPrintingSignals());

    process.kill(-run.execPid, signal);
    process.kill(run.execPid, signal);

    expect(await run.nextLine()).toBe(signal);
    await expectNoMoreSignals(run);
  });

  test('signals are forwarded where there is no cat to probe with', async () => {
    const [file, ...args] = execPrintingSignals();
    const run = await whenReady(spawn(file, args, { detached: true, env: { PATH: scratchFolder() } }));

    process.kill(run.execPid, 'SIGINT');

    expect(await run.nextLine()).toBe('SIGINT');
    await expectNoMoreSignals(run);
  });
});

describe.runIf(process.platform === 'linux')('on Linux', () => {
  test("a command that has left the process group gets the group's signal", async () => {
    const run = await startInOwnGroup(execPrintingSignals('setsid'));

    process.kill(-run.execPid, 'SIGINT');

    expect(await run.nextLine()).toBe('SIGINT');
    await expectNoMoreSignals(run);
  });

  // util-linux's `script` provides the terminal.
  test('Ctrl-C in a terminal reaches the command once', async () => {
    const line = `stty -echo; exec ${execPrintingSignals()
      .map((word) => `'${word}'`)
      .join(' ')}`;
    const env = { ...process.env, SHELL: '/bin/sh', NO_COLOR: '1' };
    const run = await whenReady(spawn('script', ['-qec', line, '/dev/null'], { detached: true, env }));

    run.child.stdin.write('\x03');

    expect(await run.nextLine()).toBe('SIGINT');
    await expectNoMoreSignals(run);
  });

  test("the command's pipes stay blocking while the broker works and logs", async () => {
    const leveret = LEVERET_COMMAND.map((word) => `'${word}'`).join(' ');
    const script = `${leveret} publish nowhere hello >/dev/null 2>&1; cat /proc/$$/fdinfo/[012]`;

    const { lines, stderr } = await runExec(['--log-level', 'debug'], ['sh', '-c', script]).ended;

    const O_NONBLOCK = 0o4000;
    const flags = lines.filter((line) => line.startsWith('flags:')).map((line) => Number.parseInt(line.slice(6), 8));
    expect(flags.map((bits) => bits & O_NONBLOCK)).toEqual([0, 0, 0]);
    expect(stderr).toContain('leveret: debug:');
  });
});
