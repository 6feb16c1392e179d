import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { apiStage } from '../../management/api.ts';
import { pathOf, secureBroker } from '../../server/transports/secure-broker.ts';
import { fileWith, SAVED_FORMS } from '../../support/operated.ts';
import { CLI, runNode } from '../../support/process.ts';
import { scratchFolder } from '../../support/stage.ts';
import { ctl } from './support.ts';

async function adminStage() {
  const api = await apiStage();
  vi.stubEnv('HOME', scratchFolder());
  // A line that names no port must reach this broker too.
  vi.stubEnv('LEVERET_HTTP_URL', api.httpUrl);
  return Object.assign(api, { httpPort: new URL(api.httpUrl as string).port });
}

const admin = (line: string) => ctl(line, 'admin');

async function must(...lines: string[]): Promise<void> {
  for (const line of lines) expect(await admin(line), line).toMatchObject({ code: 0, errors: '' });
}

const VERSION_1 = [
  'declare vhost name=mill',
  'declare user name=ann password=a=b tags=management -u guest --password=guest',
  'declare permission vhost=mill user=ann configure=.* write=.* read=.*',
  '-u ann -p a=b -V mill declare exchange name=loom type=topic durable=False',
  'declare queue --vhost=mill name=threads queue_type=quorum arguments={"x-max-length":9}',
  '-V mill declare binding source=loom destination=threads routing_key=wool.*',
  '-V mill declare policy name=ttl pattern=^t definition={"message-ttl":5} priority=-1 apply-to=queues',
  '-V mill publish exchange=loom routing_key=wool.red payload=héllo',
];
const VERSION_2 = [
  'declare vhost --name mill',
  '--username guest --password guest users declare --name ann --password a=b --tags management',
  '--vhost mill declare permissions --user ann --configure .* --write .* --read .*',
  '-u ann -p a=b -V mill declare exchange --name loom --type topic --durable false',
  'queues declare --vhost mill --name threads --type quorum --arguments {"x-max-length":9}',
  '-V mill exchanges bind --source loom --destination-type queue --destination threads --routing-key wool.*',
  '-V mill policies declare --name ttl --pattern ^t --definition {"message-ttl":5} --priority -1 --apply-to queues',
  '-V mill publish message --exchange loom --routing-key wool.red --payload héllo',
];

test.each([
  [1, VERSION_1, 'get queue=threads', 'delete binding source=loom destination=threads properties_key=wool.%2A'],
  [
    2,
    VERSION_2,
    'get messages --queue threads',
    'delete binding --source loom --destination threads --routing-key wool.*',
  ],
])('a script in the syntax of version %i sets up a vhost and uses it', async (_, lines, get, unbind) => {
  const api = await adminStage();

  await must(...lines);

  expect(await api.get('/definitions/mill')).toMatchObject({
    exchanges: [{ name: 'loom', type: 'topic', durable: false }],
    queues: [{ name: 'threads', durable: true, arguments: { 'x-queue-type': 'quorum', 'x-max-length': 9 } }],
    policies: [{ name: 'ttl', priority: -1, 'apply-to': 'queues' }],
  });
  expect((await admin(`-V mill -f kvp ${get}`)).lines).toEqual([expect.stringContaining('payload="héllo"')]);
  await must(`-V mill ${unbind}`);
  expect((await api.get('/definitions/mill')).bindings).toEqual([]);
});

test('a list has the formats that scripts cut up, and a name cannot forge a row', async () => {
  const api = await adminStage();
  expect((await admin('list queues')).lines).toEqual(['No items']);
  await api.put('/queues/%2F/a%09b', { durable: true });

  expect((await admin('list queues')).lines).toEqual([
    '+------+----------+',
    '| name | messages |',
    '+------+----------+',
    '| a\\tb | 0        |',
    '+------+----------+',
  ]);
  expect((await admin('-f tsv -q list queues durable arguments.x-queue-type')).lines).toEqual(['True\tclassic']);
  expect((await admin('--non-interactive queues list')).lines).toEqual(['a\\tb\t0']);
  expect(JSON.parse((await admin('-f pretty_json list queues name')).lines.join())).toEqual([{ name: 'a\tb' }]);
});

test.each([
  ['export FILE', 'import FILE'],
  ['definitions export --file FILE', 'import definitions --file FILE'],
])('%s and %s bring back what was deleted', async (save, load) => {
  const api = await adminStage();
  const file = join(scratchFolder(), 'definitions.json');

  await must('declare queue name=jobs', save.replace('FILE', file), 'delete queue name=jobs');
  await must('delete queue --name jobs --idempotently', load.replace('FILE', file));

  expect(await api.get('/queues')).toMatchObject([{ name: 'jobs' }]);
});

test('a get that cannot deliver its message leaves it in the queue', async () => {
  await adminStage();
  const [file, get] = [join(scratchFolder(), 'body'), 'get queue=jobs ackmode=ack_requeue_false'];
  await must('declare queue name=jobs', 'publish routing_key=jobs payload=Af/+ payload_encoding=base64');

  for (const rest of ['-f yaml', `payload_file=${file}/nowhere`]) expect((await admin(`${get} ${rest}`)).code).toBe(1);

  await must(`${get} payload_file=${file}`);
  expect([...readFileSync(file)]).toEqual([1, 255, 254]);
});

test.runIf(existsSync('/dev/full'))('a get into a full disk prints the message that it has taken', async () => {
  await adminStage();
  await must('declare queue name=jobs', 'publish routing_key=jobs payload=precious');

  expect(await admin('get queue=jobs ackmode=ack_requeue_false payload_file=/dev/full')).toMatchObject({
    code: 1,
    lines: [expect.stringContaining('precious')],
    errors: expect.stringContaining('ENOSPC'),
  });
});

test.each([
  ['declare queue', 'the argument "name" is required'],
  ['declare queue name=q colour=red', '"colour" is not recognised'],
  ['declare queue --name q --colour red', '--colour is not recognised'],
  ['declare queue name=q durable=maybe', 'true or false'],
  ['declare queue name=q arguments={', 'arguments is not JSON'],
  ['declare user name=ann hunter2', 'name=value'],
  ['declare kitten name=q', "no command 'declare kitten'"],
  ['delete queue name=missing', 'Not found'],
  ['-u guest -p hunter2 list users', 'Access refused'],
  ['-N staging list users', "no section 'staging'"],
  ['-P', 'needs a value'],
])('%s exits 1 and names the cause', async (line, cause) => {
  await adminStage();
  const ending = await admin(line);
  expect(ending).toMatchObject({ code: 1, errors: expect.stringContaining(cause) });
  expect(JSON.stringify(ending)).not.toContain('hunter2');
});

test.each([
  ['INI', (text) => text],
  ['TOML', (text) => text.replace(/= ([^\d\n].*|127.*)/g, '= "$1" # why')],
  ...SAVED_FORMS,
])('a file of options gives the login: %s', async (_, save) => {
  const api = await adminStage();
  await api.put('/users/ann', { password: 'a#b', tags: 'administrator' });
  await api.must('DELETE /api/users/guest');
  const text = `# Ours\n[mill]\nhostname = 127.0.0.1\nport = ${api.httpPort}\nusername = ann\npassword = a#b\n`;

  const { lines } = await admin(`-c ${fileWith('admin.conf', save(text))} -N mill -f bash list users`);

  expect(lines).toEqual(['ann']);
});

// Windows lets few users make links.
test.skipIf(process.platform === 'win32')('a link named rabbitmqadmin publishes its standard input', async () => {
  const api = await adminStage();
  const link = join(scratchFolder(), 'rabbitmqadmin');
  symlinkSync(CLI, link);
  await must('declare queue name=threads durable=true');

  const { child, ended } = runNode([link, '-H', '127.0.0.1', '-P', api.httpPort, 'publish', 'routing_key=threads']);
  child.stdin.end('piped');

  expect(await ended).toMatchObject({ code: 0, lines: ['Message published'] });
  expect(await (await api.client()).drainTexts('threads')).toEqual(['piped']);
});

test('a script that fetches the tool from the broker is told what to use', async () => {
  expect(await (await apiStage()).ask('GET /cli/rabbitmqadmin')).toMatchObject({
    status: 404,
    text: expect.stringContaining('leveret admin'),
  });
});

test("over HTTPS it checks the broker's certificate, unless it is told not to", async () => {
  const { httpsPort } = await secureBroker();
  vi.stubEnv('HOME', scratchFolder());
  const line = `-H localhost -P ${httpsPort} list users`;

  expect((await admin(`-s ${line}`)).code).toBe(1);
  await must(`-s --ssl-ca-cert-file ${pathOf('ca')} ${line}`, `--use-tls --insecure ${line}`);
});
