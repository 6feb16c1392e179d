import { on } from 'node:events';
import type { Readable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { apiOf, kit } from '../../support/kit.ts';
import { fileWith } from '../../support/operated.ts';
import { startLeveret } from '../../support/process.ts';
import { clientFor, numbered } from '../../support/stage.ts';
import { commandFor, deadLetters } from './support.ts';

async function incident(count: number, ordersArguments = {}) {
  const queues = [{ vhost: '/', name: 'orders', durable: true, auto_delete: false, arguments: ordersArguments }];
  const messages = fileWith('dead.jsonl', deadLetters(count));
  const { broker, client } = await kit({ httpPort: 0, clock: 'real', definitions: { queues }, messages });
  return { broker, client, run: commandFor(broker.httpUrl), api: apiOf(broker) };
}

async function untilShown(output: Readable, words: string) {
  for await (const [chunk] of on(output, 'data')) if (String(chunk).includes(words)) return;
}

describe('leveret messages', { timeout: 120_000 }, () => {
  test('sends 400 of 4,000 dead letters back in one command', async () => {
    const { client, run } = await incident(4000);

    const [counted, tried] = await run.each(
      'count dead --by header.error',
      'replay dead --where header.error=timeout --dry-run',
    );
    const replayed = await run('replay dead --where header.error=timeout');

    expect(counted.lines).toEqual(['COUNT  header.error', '3600   declined', '400    timeout']);
    const summary = "400 messages from queue 'dead' to queue 'orders', of 4,000 examined.";
    expect(tried.lines).toEqual([`Would replay ${summary}`]);
    expect(replayed).toEqual({ code: 0, stderr: '', lines: [`Replayed ${summary}`] });
    const orders = (await client.receive('orders', 400)).map(({ content }) => JSON.parse(String(content)).order);
    expect(orders).toEqual(numbered(400).map((tenth) => 10 * Number(tenth)));
    expect(await client.depth('dead')).toBe(3600);
  });

  test('lists who holds a message and how it died, and keeps a body from the terminal', async () => {
    const { client, run } = await incident(1);
    await client.send('dead', [`\x1b[2J\n${'€'.repeat(100)}`], { headers: { 'x-death': 7 } });
    client.sendToQueue('dead', Buffer.from([0xff, 0xfe]));
    await client.take('dead');

    const [table, json] = await run.each('list dead', 'list dead --json --offset 1 -n 1');

    expect(table.lines.map((line) => line.split(/ {2,}/).filter((cell) => !/^\d+s?$|^-$/.test(cell)))).toEqual([
      expect.arrayContaining(['ID', 'STATE', 'AGE', 'KEY', 'LAST DEATH', 'HELD BY', 'BODY']),
      ['unacked', 'dead', 'rejected in orders', expect.stringMatching(/^a get \(guest, .*\) for \d+s$/), '{"order":0}'],
      ['ready', 'dead', `\\033[2J\\n${'€'.repeat(54)}…`],
      ['ready', 'dead', '(binary, 2 bytes)'],
    ]);
    expect(json.lines.map((line) => JSON.parse(line).payload_bytes)).toEqual([305]);
    expect(json.stderr).toBe('The list stops at 1 message. For more, raise --limit.\n');
  });

  test('reads streams and delayed exchanges', async () => {
    const { client, run } = await incident(0);
    await client.assertQueue('log', { arguments: { 'x-queue-type': 'stream' } });
    await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
    client.publish('later', 'k', Buffer.from('soon'), { headers: { 'x-delay': 3_600_000 } });
    await client.send('log', numbered(5));

    const [fromOffset, since, delayed] = await run.each(
      'list log --offset 3 --partition 0 --json',
      'count log --since 1d',
      'list later --delayed',
    );

    expect(fromOffset.lines.map((line) => JSON.parse(line).payload)).toEqual(['3', '4']);
    expect(since.lines).toEqual(['5']);
    expect(delayed.lines[1]).toMatch(/delayed +\d+s +\d+m +k +soon$/);
  });

  test('exits 1 for a full target and for an id that is not there, and says what was done', async () => {
    const { broker, run } = await incident(5, { 'x-max-length': 2 });
    const { id } = (await broker.messages.list('dead'))[4];

    expect(await run('move dead orders')).toMatchObject({
      code: 1,
      lines: [
        "Moved 2 messages from queue 'dead' to queue 'orders', of 3 examined.",
        "The job stopped before its end: queue 'orders' in vhost '/' is at its length limit.",
      ],
    });
    expect(await run(`delete dead --id ${id},999`)).toMatchObject({
      code: 1,
      lines: ["Deleted 1 message from queue 'dead', of 1 examined.", 'Ids that were not found: 1 of 2.'],
    });
  });

  test('exits 2 and changes nothing for a command that is wrong', async () => {
    const { client, run } = await incident(5);
    const causes = {
      'delete dead': 'give --all',
      'delete dead --where age': 'a shell takes > for a redirection',
      'delete dead --where routingkey=a': "Did you mean 'routing_key'?",
      'delete dead --all -p nowhere': "there is no vhost 'nowhere'",
      'move dead nowhere': "no queue 'nowhere'",
    };

    const results = await run.each(...Object.keys(causes));

    expect(results).toEqual(
      Object.values(causes).map((cause) => ({ code: 2, lines: [], stderr: expect.stringContaining(cause) })),
    );
    expect(await client.depth('dead')).toBe(5);
  });

  test('Ctrl-C cancels the job, whose progress was shown', async () => {
    const { client, run } = await incident(5);
    const { child, ended } = run.spawn('move dead orders --rate 0.001');
    await untilShown(child.stderr, 'moved 1');

    child.kill('SIGINT');

    expect(await ended).toEqual({
      code: 130,
      lines: [expect.stringMatching(/^Moved 1 message /), 'The job was cancelled before its end.'],
      stderr: expect.stringMatching(/^Job \S+: examined \d of 5, moved 1$/m),
    });
    expect(await client.depth('dead')).toBe(4);
  });

  test('lists and cancels a job that another client has started', async () => {
    const { run, api } = await incident(5);
    const { json: job } = await api('POST', '/jobs/%2F', { action: 'copy', queue: 'dead', to: 'orders', rate: 0.001 });

    expect((await run('jobs')).lines[1]).toMatch(new RegExp(`^${job.id} +running .* guest +copy dead to orders`));
    expect(await run(`cancel ${job.id}`)).toMatchObject({ code: 0 });
    expect((await api('GET', `/jobs/%2F/${job.id}`)).json).toMatchObject({ state: 'cancelled', done: 1 });
  });

  test('calls the outcome unknown when the broker is killed', async () => {
    const leveret = await startLeveret(['start', '--memory', '--host', '127.0.0.1']);
    const client = await clientFor(leveret.url.replace('//', '//guest:guest@'));
    await client.assertQueue('jobs');
    await client.send('jobs', numbered(2));
    const { output, ended } = commandFor(new URL(leveret.health).origin).start('delete jobs --all --rate 0.001');
    await expect.poll(() => output.stderr, { timeout: 60_000 }).toContain('deleted 1');

    leveret.child.kill('SIGKILL');

    expect(await ended).toEqual({
      code: 3,
      lines: [],
      stderr: expect.stringMatching(/the outcome of the delete is unknown.*deleted 1.*leveret messages jobs/s),
    });
  });
});
