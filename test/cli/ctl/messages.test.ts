// `leveret publish` and `leveret consume`, in this process, with its standard streams replaced.
import { PassThrough, Writable } from 'node:stream';
import { afterEach, expect, test, vi } from 'vitest';
import { consumeCommand, publishCommand } from '../../../src/cli/messages.ts';
import { runLeveret } from '../../support/process.ts';
import { numbered, stage } from '../../support/stage.ts';

afterEach(() => vi.restoreAllMocks());

/** An input that is not destroyed at its end, like a file on standard input. */
const inputOf = (bytes: string | Buffer) => new PassThrough({ autoDestroy: false }).end(bytes);

async function shellStage() {
  const broker = await stage();
  const client = await broker.client();
  await client.assertQueue('jobs');

  /** Runs the command. Writes to its output fail after `maxWrites`, as when a reader exits. */
  async function leveret(line: string, input = inputOf(''), maxWrites = Infinity) {
    const written: Buffer[] = [];
    const output = new Writable({
      write: (chunk, _encoding, done) =>
        done(written.length < maxWrites ? void written.push(chunk) : new Error('EPIPE')),
    }).on('error', () => {});
    vi.spyOn(process, 'stdin', 'get').mockReturnValue(input as never);
    vi.spyOn(process, 'stdout', 'get').mockReturnValue(output as never);
    const errors = vi
      .spyOn(console, 'error')
      .mockClear()
      .mockImplementation(() => {});
    const [name, ...args] = line.split(' ');
    const command = name === 'publish' ? publishCommand() : consumeCommand();
    await command.parseAsync(['--url', broker.url, ...args], { from: 'user' });
    const code = process.exitCode ?? 0;
    process.exitCode = undefined;
    return { code, output: Buffer.concat(written).toString(), errors: errors.mock.calls.flat().join('\n') };
  }
  return { broker, client, leveret };
}

test('what is published with its properties is consumed as JSON, and acknowledged', async () => {
  const { client, leveret } = await shellStage();
  expect((await leveret('publish jobs héllo -H trace=a=b --content-type text/plain')).code).toBe(0);
  expect(JSON.parse((await leveret('consume jobs -n 1 --json')).output)).toMatchObject({
    routing_key: 'jobs',
    payload: 'héllo',
    properties: { content_type: 'text/plain', delivery_mode: 2, headers: { trace: 'a=b' } },
  });
  expect(await client.depth('jobs')).toBe(0);
});

test('standard input is one message, or with --lines one for each line, byte for byte', async () => {
  const { client, leveret } = await shellStage();
  const bytes = Buffer.from('caf\xe9\r\n\na\rb\nlast', 'latin1');
  await leveret('publish jobs', inputOf(bytes));
  await leveret('publish jobs --lines', inputOf(bytes));
  const bodies = (await client.drain('jobs')).map(({ content }) => content.toString('latin1'));
  expect(bodies).toEqual([bytes.toString('latin1'), 'caf\xe9', '', 'a\rb', 'last']);
});

test('--count takes that many in order, and leaves the rest undelivered', async () => {
  const { client, leveret } = await shellStage();
  await leveret('publish jobs --lines', inputOf(numbered(300).join('\n')));
  expect(await leveret('consume jobs -n 250')).toMatchObject({ code: 0, output: `${numbered(250).join('\n')}\n` });
  const rest = await client.drain('jobs');
  expect(rest.map(({ content, fields }) => [`${content}`, fields.redelivered])).toEqual(
    numbered(50, 250).map((body) => [body, false]),
  );
});

test('when a write fails, what was not written stays in the queue', async () => {
  const { client, leveret } = await shellStage();
  await client.send('jobs', numbered(5));
  expect(await leveret('consume jobs', undefined, 2)).toMatchObject({ code: 1, output: '0\n1\n' });
  expect(await client.drainTexts('jobs')).toEqual(['2', '3', '4']);
});

test('into a pipe, consume takes nothing unless it is given a count or --follow', async () => {
  const { broker, client } = await shellStage();
  await client.send('jobs', numbered(5));
  const consume = (...flags: string[]) => runLeveret(['consume', 'jobs', '--url', broker.url, ...flags]);

  const unbounded = consume();
  // As `head` does.
  unbounded.output.once('line', () => unbounded.child.kill());
  expect(await unbounded.ended).toEqual({ code: 1, lines: [], stderr: expect.stringMatching(/-n COUNT.*--follow/) });
  expect(await consume('-n', '2').ended).toMatchObject({ code: 0, lines: ['0', '1'] });
  const following = consume('--follow');
  following.output.on('line', (line) => line === '4' && following.child.kill());
  expect(await following.ended).toMatchObject({ code: 0, lines: ['2', '3', '4'] });
}, 30_000);

test('--json prints a 64-bit integer and bytes exactly', async () => {
  const { client, leveret } = await shellStage();
  const headers = { id: { '!': 'long', value: 9007199254740993n }, bytes: Buffer.of(1, 0xff, 0xfe) };
  await client.send('jobs', 'x', { headers });

  const { output } = await leveret('consume jobs -n 1 --json');

  expect(output).toContain('"headers":{"id":9007199254740993,"bytes":"Not UTF-8, base64 is: Af/+"}');
});

test('a refusal ends --lines at once, though the input stays open', async () => {
  const { leveret } = await shellStage();
  const input = new PassThrough();
  input.write('one\n');
  expect(await leveret('publish -e missing key --lines', input)).toMatchObject({
    code: 1,
    errors: expect.stringContaining("no exchange 'missing'"),
  });
});

test.each([
  ['publish nowhere lost', "the message reached no queue: none is named 'nowhere'"],
  ['publish -e amq.direct key lost', "reached no queue: no binding from 'amq.direct' leads to one"],
  ['publish -e missing key', "no exchange 'missing'"],
  ['publish full refused', 'nacked'],
  ['publish jobs body --lines', 'give no body'],
  ['publish jobs body --url localhost', 'the URL must be like'],
  ['consume missing', "no queue 'missing'"],
])('%s exits 1 and names the cause', async (line, cause) => {
  const { client, leveret } = await shellStage();
  await client.assertQueue('full', { maxLength: 0, overflow: 'reject-publish' });
  expect(await leveret(line)).toMatchObject({ code: 1, errors: expect.stringContaining(cause) });
});
