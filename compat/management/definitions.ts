// Checks that each broker imports what the other exports.
import { deepStrictEqual, rejects } from 'node:assert';
import { connect } from 'amqplib';
import { check, type Outcome } from '../report.ts';
import { type Pair, type Side, sendExpectingSuccess, sendRequest } from './brokers.ts';

type Definitions = Record<string, Record<string, unknown>[]>;

const ALGORITHMS = ['sha256', 'sha512', 'md5'];
const PASSWORD = 'pässword:1';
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

/** Creates definitions, each of which has `mark` in its own name or its vhost's. */
async function createDefinitions(side: Side, mark: string): Promise<void> {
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
  await put(`/global-parameters/${mark}`, { value: { list: [1, 'two'] } });
  await put(`/policies/${mark}/ttl`, { pattern: '^j', definition: { 'message-ttl': 5000 }, priority: 2 });
  await put(`/operator-policies/${mark}/cap`, { pattern: '', definition: { 'max-length': 9 }, 'apply-to': 'queues' });
  await put(`/exchanges/${mark}/orders`, { type: 'topic', durable: true, arguments: { 'alternate-exchange': 'rest' } });
  await put(`/exchanges/${mark}/rest`, { type: 'headers', durable: true, internal: true });
  await put(`/queues/${mark}/jobs`, { durable: true, arguments: { 'x-max-priority': 5 } });
  await put(`/queues/${mark}/s%C3%BBr`, { durable: true, arguments: { 'x-queue-type': 'quorum' } });
  await sendExpectingSuccess(side, `POST /bindings/${mark}/e/orders/e/rest`, { routing_key: '#' });
  await sendExpectingSuccess(side, `POST /bindings/${mark}/e/rest/q/jobs`, {
    arguments: { 'x-match': 'any', size: 1.5, big: true },
  });
}

function marked(definitions: Definitions, section: string, mark: string): Set<object> {
  return new Set(definitions[section]?.filter(({ name, vhost }) => `${vhost} ${name}`.includes(mark)));
}

async function* move(from: Side, to: Side): AsyncGenerator<Outcome> {
  const mark = `from-${from.name}`;
  const route = `${from.name} to ${to.name}`;
  await createDefinitions(from, mark);
  const exported = (await sendExpectingSuccess(from, 'GET /definitions')) as Definitions;
  yield check(`${route}: the export loads`, () => sendExpectingSuccess(to, 'POST /definitions', exported));
  const arrived = (await sendExpectingSuccess(to, 'GET /definitions')) as Definitions;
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

export async function* exchangeDefinitions([rabbitmq, leveret]: Pair): AsyncGenerator<Outcome> {
  yield* move(rabbitmq, leveret);
  yield* move(leveret, rabbitmq);
}
