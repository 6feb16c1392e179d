import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { kit } from '../../support/kit.ts';
import { folderWith } from '../../support/operated.ts';
import { runLeveret } from '../../support/process.ts';
import { numbered } from '../../support/stage.ts';
import { commandFor, jsonLines } from './support.ts';

const linesFor = (queue: string, count: number) => jsonLines(numbered(count).map((payload) => ({ queue, payload })));

async function withFiles(files: Record<string, string>) {
  const [cwd, started] = [folderWith(files), await kit({ httpPort: 0, vhosts: ['shop'] })];
  await started.client.assertQueue('jobs');
  return { ...started, cwd, run: commandFor(started.broker.httpUrl, cwd) };
}

describe('leveret messages export and import', { timeout: 120_000 }, () => {
  test('carry a queue of several pages through a private file, and through a pipe', async () => {
    const { broker, client, cwd, run } = await withFiles({});
    await client.assertQueue('other');
    await client.send('jobs', numbered(2100));

    const exported = await run('export jobs out.jsonl');
    const piped = run.spawn('import - --queue other');
    piped.child.stdin.end(`${(await run('export jobs -')).lines.join('\n')}\n`);
    await client.purgeQueue('jobs');
    const imported = await Promise.all([run('import out.jsonl'), piped.ended]);

    expect(exported).toMatchObject({ code: 0, lines: ["Exported 2,100 messages from queue 'jobs' to out.jsonl."] });
    expect(statSync(join(cwd, 'out.jsonl')).mode & 0o777).toBe(0o600);
    expect(imported).toMatchObject(Array(2).fill({ code: 0, lines: ['Imported 2,100 messages.'] }));
    for (const queue of ['jobs', 'other'])
      expect((await broker.peek(queue, { count: 9999 })).map(({ text }) => text)).toEqual(numbered(2100));
  });

  test('an export replaces only an earlier one, and only when told to', async () => {
    const earlier = jsonLines([{ vhost: '/', queue: 'jobs', exchange: '', routing_key: 'jobs', payload: 'x' }]);
    const { cwd, run } = await withFiles({ notes: 'mine', kept: earlier, replaced: earlier });

    const results = await run.each(
      ...['jobs notes --replace', 'jobs kept', 'nowhere replaced --replace', 'jobs replaced --replace'].map(
        (line) => `export ${line}`,
      ),
    );

    expect(results.map(({ code }) => code)).toEqual([2, 2, 2, 0]);
    const contents = readdirSync(cwd).map((name) => [name, readFileSync(join(cwd, name), 'utf8')]);
    expect(Object.fromEntries(contents)).toEqual({ notes: 'mine', kept: earlier, replaced: '' });
  });

  test('a faulty line far into a file is named before anything is published', async () => {
    const { client, run } = await withFiles({
      faulty: `${linesFor('jobs', 2500)}\n{"queue":"jobs"}\n`,
      elsewhere: `${linesFor('jobs', 1)}${jsonLines([{ vhost: 'shop', queue: 'jobs', payload: '' }])}`,
    });

    const [faulty, elsewhere, tried] = await run.each(
      'import faulty',
      'import elsewhere',
      'import elsewhere -p / --dry-run',
    );

    expect(faulty).toMatchObject({ code: 2, stderr: 'leveret: nothing was imported: line 2502: payload is missing\n' });
    expect(elsewhere.stderr).toContain("line 2: no queue 'jobs' in vhost 'shop'");
    expect(tried).toMatchObject({ code: 0, lines: ['Would import 2 messages. Every line is valid.'] });
    expect(await client.depth('jobs')).toBe(0);
  });

  test('an import that a full queue or an alarm stops goes on from a line, without doubles', async () => {
    const { broker, client, run } = await withFiles({ file: `\n${linesFor('short', 5)}` });
    await client.assertQueue('short', { maxLength: 3 });
    const goOn = 'To go on, run the same command with --from-line 5.';

    expect(await run('import file')).toMatchObject({
      code: 1,
      lines: [expect.stringMatching(/^Imported 3 of 5 messages, and stopped: .* length limit\.$/), goOn],
    });
    const first = await client.drainTexts('short');
    await broker.faults.blockPublishers('low on disk');
    expect(await run('import file --from-line 5')).toMatchObject({
      code: 1,
      lines: [expect.stringMatching(/^Imported 0 of 2 .* low on disk/), goOn],
    });
    await broker.faults.unblockPublishers();
    expect(await run('import file --from-line 5')).toMatchObject({ code: 0 });

    expect([...first, ...(await client.drainTexts('short'))]).toEqual(numbered(5));
  });

  test('exec loads an export for its command', async () => {
    const count = `fetch(process.env.LEVERET_HTTP_URL.replace(/\\/\\/.*@/, '//') + '/api/queues/%2F/jobs', {
      headers: { authorization: 'Basic ' + btoa('guest:guest') },
    }).then((answer) => answer.json()).then((queue) => console.log(String(queue.messages)))`;
    const cwd = folderWith({ file: linesFor('jobs', 3) });

    const { ended } = runLeveret(['exec', '--messages', 'file', '--', process.execPath, '-e', count], cwd);

    expect(await ended).toMatchObject({ code: 0, lines: ['3'] });
  });
});
