// Checks that each broker imports what the other exports.
import { deepStrictEqual, rejects } from 'node:assert';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';
import { DEFAULT_VERSION_NAME, type VersionName } from '../../src/core/version/versions.ts';
import { check, type Outcome } from '../report.ts';
import { type Pair, type Side, sendExpectingSuccess, sendRequest, startRabbitMQSide } from './brokers.ts';

type Definitions = Record<string, Record<string, unknown>[]>;

const ALGORITHMS = ['sha256', 'sha512', 'md5'];
const PASSWORD = 'pässword:1';
const LOAD_TIMEOUT_MS = 30_000;
const SECTIONS = [
  'users',
  'vhosts',
  'permissions',
  'topic_permissions',
  'parameters',
  'global_parameters',
  'policies',
  'queues',
  'exchanges',
  'bindings',
];

/**
 * Creates definitions, each of which has `mark` in its own name or its vhost's. RabbitMQ's own `export_definitions` is
 * lossy: it leaves internal exchanges out, and writes a global parameter's object as a list.
 */
async function createDefinitions(side: Side, mark: string, isLossy: boolean): Promise<void> {
  const put = (path: string, body: object) => sendExpectingSuccess(side, `PUT ${path}`, body);
  await put(`/vhosts/${mark}`, { description: 'Moved', tags: ['a'], default_queue_type: 'classic' });
  for (const algorithm of ALGORITHMS) {
    const hashing_algorithm = `rabbit_password_hashing_${algorithm}`;
    await put(`/users/${mark}-${algorithm}`, { password: PASSWORD, hashing_algorithm, tags: ['management'] });
    await put(`/permissions/${mark}/${mark}-${algorithm}`, { configure: '^(?!amq\\.)', write: '.*', read: '' });
  }
  await put(`/topic-permissions/${mark}/${mark}-md5`, { exchange: 'orders', write: '^{username}', read: '.*' });
  await put(`/user-limits/${mark}-md5/max-channels`, { value: 7 });
  await put(`/vhost-limits/${mark}/max-queues`, { value: 9 });
  await put(`/global-parameters/${mark}`, { value: isLossy ? [1, 'two'] : { list: [1, 'two'] } });
  await put(`/policies/${mark}/ttl`, { pattern: '^j', definition: { 'message-ttl': 5000 }, priority: 2 });
  await put(`/operator-policies/${mark}/cap`, { pattern: '', definition: { 'max-length': 9 }, 'apply-to': 'queues' });
  await put(`/exchanges/${mark}/orders`, { type: 'topic', durable: true, arguments: { 'alternate-exchange': 'rest' } });
  await put(`/exchanges/${mark}/rest`, { type: 'headers', durable: true, internal: !isLossy });
  await put(`/queues/${mark}/jobs`, { durable: true, arguments: { 'x-max-priority': 5 } });
  await put(`/queues/${mark}/s%C3%BBr`, { durable: true, arguments: { 'x-queue-type': 'quorum' } });
  await sendExpectingSuccess(side, `POST /bindings/${mark}/e/orders/e/rest`, { routing_key: '#' });
  await sendExpectingSuccess(side, `POST /bindings/${mark}/e/rest/q/jobs`, {
    arguments: { 'x-match': 'any', size: 1.5, big: true },
  });
}

function marked(definitions: Definitions, section: string, mark: string): Set<object> {
  const items = definitions[section]?.filter(({ name, vhost }) => `${vhost} ${name}`.includes(mark));
  // RabbitMQ 3.13 repeats this field of a vhost's metadata beside it.
  return new Set(items?.map(({ default_queue_type: _, ...item }) => item));
}

/** A way to take definitions out of a broker, and to put them into one. */
interface Way {
  readonly name: string;
  save(side: Side, file: string): Promise<unknown>;
  load(side: Side, file: string): Promise<unknown>;
}

async function ctl(side: Side, ...args: string[]): Promise<void> {
  const { code, transcript } = await side.runTool('rabbitmqctl', args);
  if (code !== 0) throw new Error(`${side.name}'s ${args[0]} exited with ${code}:\n${transcript}`);
}

const exportOf = async (side: Side) => (await sendExpectingSuccess(side, 'GET /definitions')) as Definitions;

const WAYS: Way[] = [
  {
    name: 'the API',
    save: async (side, file) => writeFile(file, JSON.stringify(await exportOf(side))),
    load: async (side, file) => sendExpectingSuccess(side, 'POST /definitions', await readFile(file, 'utf8')),
  },
  {
    name: 'rabbitmqctl',
    save: (side, file) => ctl(side, 'export_definitions', file),
    load: (side, file) => ctl(side, 'import_definitions', file),
  },
];

/** RabbitMQ's `import_definitions` ends before the import does. Bindings are imported last. */
async function exportOnceLoaded(side: Side, mark: string, bindingCount: number): Promise<Definitions> {
  for (const deadlineMs = Date.now() + LOAD_TIMEOUT_MS; ; await sleep(200)) {
    const exported = await exportOf(side);
    if (marked(exported, 'bindings', mark).size >= bindingCount || Date.now() > deadlineMs) return exported;
  }
}

async function* move(from: Side, to: Side, way: Way, version: VersionName, folder: string): AsyncGenerator<Outcome> {
  const mark = `from-${from.name}`;
  const route = `${from.name} to ${to.name} by ${way.name}`.replace('RabbitMQ', `RabbitMQ ${version}`);
  const file = join(folder, 'moved.json');
  await createDefinitions(from, mark, from.name === 'RabbitMQ' && way.name === 'rabbitmqctl');
  await way.save(from, file);
  const exported = await exportOf(from);
  yield check(`${route}: the export loads`, () => way.load(to, file));
  const arrived = await exportOnceLoaded(to, mark, marked(exported, 'bindings', mark).size);
  for (const section of SECTIONS) {
    yield check(`${route}: the same ${section} are exported again`, () => {
      if (marked(exported, section, mark).size === 0) throw new Error('none was exported');
      deepStrictEqual(marked(arrived, section, mark), marked(exported, section, mark));
    });
  }
  for (const algorithm of ALGORITHMS) {
    const username = `${mark}-${algorithm}`;
    const logIn = (password: string) =>
      connect({ hostname: '127.0.0.1', port: Number(new URL(to.amqpUrl).port), vhost: mark, username, password });
    yield check(`${route}: a password hashed with ${algorithm} works, and a wrong one does not`, async () => {
      await (await logIn(PASSWORD)).close();
      deepStrictEqual((await sendRequest(to, 'GET /whoami', undefined, `${username}:${PASSWORD}`)).status, 200);
      await rejects(logIn('wrong'), /403/);
      deepStrictEqual((await sendRequest(to, 'GET /whoami', undefined, `${username}:wrong`)).status, 401);
    });
  }
  yield check(`${route}: one vhost's export loads into another`, async () => {
    await sendExpectingSuccess(to, 'PUT /vhosts/copy');
    await sendExpectingSuccess(
      to,
      'POST /definitions/copy',
      await sendExpectingSuccess(from, `GET /definitions/${mark}`),
    );
    deepStrictEqual(await sendExpectingSuccess(to, 'GET /queues/copy?columns=name&sort=name'), [
      { name: 'jobs' },
      { name: 'sûr' },
    ]);
  });

  for (const side of [from, to]) {
    await sendExpectingSuccess(side, `DELETE /vhosts/${mark}`);
    await sendExpectingSuccess(side, `DELETE /global-parameters/${mark}`);
    await sendExpectingSuccess(side, 'POST /users/bulk-delete', {
      users: ALGORITHMS.map((algorithm) => `${mark}-${algorithm}`),
    });
  }
  await sendExpectingSuccess(to, 'DELETE /vhosts/copy');
}

async function* moveBothWays([rabbitmq, leveret]: Pair, version: VersionName, folder: string): AsyncGenerator<Outcome> {
  for (const way of WAYS) {
    yield* move(rabbitmq, leveret, way, version, folder);
    yield* move(leveret, rabbitmq, way, version, folder);
  }
}

export async function* exchangeDefinitions(pair: Pair, folder: string): AsyncGenerator<Outcome> {
  yield* moveBothWays(pair, DEFAULT_VERSION_NAME, folder);
  const older = await startRabbitMQSide('3.13');
  try {
    yield* moveBothWays([older, pair[1]], '3.13', folder);
  } finally {
    await older.stop();
  }
}
