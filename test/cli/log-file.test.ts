import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { loadConfiguration } from '../../src/cli/config/configuration.ts';
import { LogFile } from '../../src/cli/log-file.ts';
import { fileWith } from '../support/operated.ts';
import { runLeveret, startLeveret } from '../support/process.ts';
import { scratchFolder } from '../support/stage.ts';

const logOf = async (conf: string, env = {}, flags = {}) =>
  (await loadConfiguration({ config: fileWith('rabbitmq.conf', conf), ...flags }, env)).log;

async function logFile(rotation: string[], nowMs?) {
  const folder = scratchFolder();
  const conf = [`log.dir = ${folder}`, 'log.file = a.log', ...rotation.map((line) => `log.file.rotation.${line}`)];
  const file = new LogFile((await logOf(conf.join('\n'))).file, nowMs);
  const contents = () =>
    Object.fromEntries(
      readdirSync(folder).map((name) => {
        const bytes = readFileSync(join(folder, name));
        return [name, String(name.endsWith('.gz') ? gunzipSync(bytes) : bytes)];
      }),
    );
  return { file, folder, contents };
}

test('the log goes to log.file too, at its own level, and the process id to its file', async () => {
  const path = join(scratchFolder(), 'logs', 'rabbit.log');
  const pidFile = join(dirname(path), 'pid');
  const conf = fileWith('rabbitmq.conf', `log.file = ${path}\nlog.file.level = warning\nhipe_compile = false`);
  const broker = await startLeveret(['start', '--memory', '--config', conf], undefined, { RABBITMQ_PID_FILE: pidFile });

  expect(JSON.parse(readFileSync(path, 'utf8'))).toMatchObject({ note: expect.stringContaining('hipe_compile') });
  expect(readFileSync(pidFile, 'utf8')).toBe(String(broker.child.pid));
});

test('a file that cannot be written stops the start', async () => {
  const conf = fileWith('rabbitmq.conf', `log.file = ${fileWith('plain', '')}/rabbit.log`);

  expect(
    await runLeveret(['start', '--memory', '--port', '0', '--http-port', '0', '--config', conf]).ended,
  ).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('log.file cannot be written'),
  });
});

test.each([
  ['', {}, { level: 'info', file: undefined }],
  ['log.default.level = error\nlog.file = false', {}, { level: 'error', file: undefined }],
  ['log.console = false', {}, { level: 'silent', file: { path: expect.stringMatching(/rabbit\.log$/) } }],
  ['log.console = false', { LEVERET_LOG_LEVEL: 'debug' }, { level: 'debug' }],
  ['log.console = false\nlog.file = a.log', { RABBITMQ_LOGS: '-' }, { level: 'info', file: undefined }],
  ['log.file = /dev/stdout', {}, { level: 'info', stream: 'stdout', file: undefined }],
  ['log.file = /dev/stderr\nlog.console = false', {}, { level: 'info', stream: 'stderr', file: undefined }],
  ["log.console.level = '=debug'\nlog.console.formatter = json", {}, { level: 'debug', format: 'json' }],
])('%j with %j logs as %j', async (conf, env, log) => {
  expect(await logOf(conf, env)).toMatchObject(log);
});

test('a full file is rotated, and only so many are kept', async () => {
  const { file, contents } = await logFile(['size = 2', 'count = 2']);
  for (const line of 'abcdefg') file.write(line);

  expect(contents()).toEqual({ 'a.log': 'g', 'a.log.0': 'ef', 'a.log.1': 'cd' });
});

test('rotated files may be compressed', async () => {
  const { file, contents } = await logFile(['size = 1', 'count = 2', 'compress = true']);
  for (const line of 'abc') {
    file.write(line);
    await file.compressing;
  }

  expect(contents()).toEqual({ 'a.log': 'c', 'a.log.0.gz': 'b', 'a.log.1.gz': 'a' });
});

test.each([
  ['$H30', new Date(2026, 1, 10, 12, 30)],
  ['$D0', new Date(2026, 1, 11)],
  ['$W0D23', new Date(2026, 1, 15, 23)],
  ['$MLD5', new Date(2026, 1, 28, 5)],
  ['$M31', new Date(2026, 2, 31)],
])('%s rotates at its time', async (date, due) => {
  let nowMs = new Date(2026, 1, 10, 12).getTime();
  const { file, contents } = await logFile([`date = ${date}`, 'count = 5'], () => nowMs);
  nowMs = due.getTime() - 1;
  file.write('a');
  nowMs++;
  file.write('b');
  file.write('c');

  expect(contents()).toEqual({ 'a.log': 'bc', 'a.log.0': 'a' });
});

test('lines that cannot be written are dropped and counted', async () => {
  const { file, folder, contents } = await logFile([]);
  file.onRecovered = (dropped) => file.write(` after ${dropped}`);
  rmSync(folder, { recursive: true });
  file.write('a');
  mkdirSync(folder);
  file.write('b');

  expect(contents()).toEqual({ 'a.log': 'b after 1' });
});

test('a file that cannot be rotated goes on growing, and is rotated once it can be', async () => {
  let nowMs = 0;
  const { file, folder, contents } = await logFile(['size = 1', 'count = 1'], () => nowMs);
  mkdirSync(join(folder, 'a.log.0'));
  for (const line of 'abc') file.write(line);
  rmSync(join(folder, 'a.log.0'), { recursive: true });
  nowMs += 60_000;
  file.write('d');

  expect(contents()).toEqual({ 'a.log': 'd', 'a.log.0': 'abc' });
});

test('a line that a failed write has cut is not joined to the next', async () => {
  const { file, folder, contents } = await logFile([]);
  const away = join(scratchFolder(), 'away');
  writeFileSync(join(folder, 'a.log'), '{"msg":"cu');
  renameSync(folder, away);
  file.write('{"msg":"cut"}\n');
  renameSync(away, folder);
  file.write('{"msg":"whole"}\n');

  expect(contents()).toEqual({ 'a.log': '{"msg":"cu\n{"msg":"whole"}\n' });
});
