import { connect } from 'amqplib';
import { expect, test } from 'vitest';
import { versionOf } from '../../src/core/version/versions.ts';
import { apiStage } from './api.ts';

/** amqplib has no methods for transactions, so they are called by their ids. */
const [TX_SELECT, TX_SELECT_OK] = [5898250, 5898251];

test('a request with an id is carried out once', async () => {
  const api = await apiStage();
  await api.put('/queues/%2F/jobs');
  const body = { routing_key: 'jobs', payload: '', payload_encoding: 'string', properties: {} };
  const publish = (id: string) =>
    api.statusOf('POST /api/exchanges/%2F/amq.default/publish', { body, headers: { 'x-leveret-once': id } });
  const statuses = [];
  for (const id of ['a', 'a', 'b', 'c'.repeat(65)]) statuses.push(await publish(id));
  expect(statuses).toEqual([200, 409, 200, 400]);
  expect((await api.get('/queues/%2F/jobs')).messages).toBe(2);
});

test('a path names a queue that is not UTF-8, behind a prefix too, but a broken escape is refused', async () => {
  const queues = [{ name: 'caf\udce9', vhost: '/', durable: true }];
  const api = await apiStage({ keepsDefaultUser: true, definitions: { queues }, http: { pathPrefix: '/mq' } });
  const statusOf = (name: string) => api.statusOf(`GET /mq/api/queues/%2F/${name}`);
  expect(await Promise.all(['caf%E9', 'caf%E8', 'caf%25E9', 'caf%E'].map(statusOf))).toEqual([200, 404, 404, 400]);
});

test('bindings whose keys differ in a byte that is not UTF-8 are removed separately', async () => {
  const api = await apiStage();
  const path = '/bindings/%2F/e/amq.direct/e/amq.fanout';
  for (const key of ['\udce8', '\udce9']) await api.must(`POST /api${path}`, { routing_key: key });
  const [first, second] = await api.get(path);
  await api.must(`DELETE /api${path}/${encodeURIComponent(second.properties_key)}`);
  expect(await api.get(path)).toEqual([first]);
});

test.each(['a%2Fb', 'a%252Fb'])('the path %s names the binding with the key a/b, and no other', async (key) => {
  const api = await apiStage();
  const path = '/bindings/%2F/e/amq.direct/e/amq.fanout';
  for (const routing_key of ['a%2Fb', 'a/b']) await api.must(`POST /api${path}`, { routing_key });

  await api.must(`DELETE /api${path}/${key}`);

  expect(await api.ask(`DELETE /api${path}/${key}`)).toMatchObject({ status: 404 });
  expect(await api.get(path)).toMatchObject([{ routing_key: 'a%2Fb' }]);
});

test.each(['classic', 'quorum'])('the check foretells when a full %s queue refuses a message', async (type) => {
  const api = await apiStage();
  const limits = { 'x-queue-type': type, 'x-max-length': 2, 'x-overflow': 'reject-publish' };
  await api.put('/queues/%2F/jobs', { durable: true, arguments: limits });
  const body = { routing_key: 'jobs', payload: '', payload_encoding: 'string', properties: {} };
  const [foretold, refused]: [boolean[], boolean[]] = [[], []];
  for (let count = 0; count < 5; count++) {
    const { queues } = await api.must('POST /api/exchanges/%2F/amq.default/check-publish', { routing_key: 'jobs' });
    foretold.push(queues[0].overflow === 'refuses');
    refused.push((await api.statusOf('POST /api/exchanges/%2F/amq.default/publish', { body })) === 400);
  }
  expect(foretold).toEqual(refused);
  expect(refused).toContain(true);
});

test('the check refuses what a publish refuses, and for the same reason', async () => {
  const api = await apiStage({ settings: { maxBodyBytes: 4 } });
  await api.put('/exchanges/%2F/inner', { type: 'fanout', internal: true });
  await api.put('/permissions/%2F/guest', { configure: '.*', write: 'inner|topic', read: '.*' });
  await api.put('/topic-permissions/%2F/guest', { exchange: 'amq.topic', write: '^eu', read: '' });
  for (const [exchange, headers, payload, refusal, error] of [
    ['amq.topic', {}, 'fits', null, 'routed'],
    ['amq.direct', {}, '', 'permission', 'write access to exchange'],
    ['inner', {}, '', 'internal', 'internal exchange'],
    ['amq.topic', { CC: ['us'] }, '', 'topic_permission', "topic 'us'"],
    ['inner', {}, 'large', 'too_large', 'larger than'],
  ] as const) {
    const path = `POST /api/exchanges/%2F/${exchange}`;
    const check = await api.must(`${path}/check-publish`, {
      routing_key: 'eu',
      headers,
      payload_bytes: payload.length,
    });
    const body = { routing_key: 'eu', payload, payload_encoding: 'string', properties: { headers } };
    expect(check.refusal).toBe(refusal);
    expect((await api.ask(`${path}/publish`, { body })).text).toContain(error);
  }
});

test('the check counts properties towards a limit of bytes where the queue does', async () => {
  const api = await apiStage({ settings: { version: versionOf('4.3') } });
  const overflows = [];
  for (const type of ['classic', 'quorum']) {
    await api.put(`/queues/%2F/${type}`, {
      durable: true,
      arguments: { 'x-queue-type': type, 'x-max-length-bytes': 20 },
    });
    const draft = { routing_key: type, headers: { note: 'more than twenty bytes' }, payload_bytes: 1 };
    overflows.push((await api.must('POST /api/exchanges/%2F/amq.default/check-publish', draft)).queues[0].overflow);
  }
  expect(overflows).toEqual([null, 'drops_head']);
});

test('a message whose ack awaits a commit still has its holder', async () => {
  const api = await apiStage();
  const connection = await connect(api.url);
  const channel = await connection.createChannel();
  await channel.assertQueue('jobs');
  channel.sendToQueue('jobs', Buffer.from('job'));
  const message = await channel.get('jobs');
  await channel.rpc(TX_SELECT, {}, TX_SELECT_OK);
  channel.ack(message);
  await channel.checkQueue('jobs');
  expect(await api.get('/queues/%2F/jobs/unacked')).toMatchObject([{ awaits_commit: true, messages: 1 }]);
  await connection.close();
});
