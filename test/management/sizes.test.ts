import { expect, test } from 'vitest';
import { MAX_IN_VHOST } from '../../src/core/vhost/declarations.ts';
import { apiStage } from './api.ts';

test('a table with too many values is refused before it is built', async () => {
  const broker = await apiStage();

  const { status, json } = await broker.ask('PUT /api/queues/%2F/jobs', {
    body: { arguments: { long: new Array(200_000).fill(1) } },
  });

  expect([status, json.reason]).toEqual([400, expect.stringContaining('must hold at most 131072 values')]);
});

test('only definitions and publishes may have a body of more than 1 MiB', async () => {
  const broker = await apiStage();
  const padded = (body: object) => ({ body: JSON.stringify(body).padEnd(2 ** 20 + 1) });
  const message = { routing_key: '', payload: '', payload_encoding: 'string', properties: {} };

  expect(await broker.statusOf('POST /api/definitions', padded({}))).toBeLessThan(300);
  expect(await broker.statusOf('POST /api/exchanges/%2F/amq.fanout/publish', padded(message))).toBe(200);
  const headers = { 'content-length': String(2 ** 20 + 1) };
  expect(await broker.statusOf('PUT /api/queues/%2F/jobs', { headers, body: '' })).toBe(413);
});

test('an import with more queues than a vhost may have changes nothing', async () => {
  const broker = await apiStage();
  const queues = Array.from({ length: MAX_IN_VHOST.queues + 1 }, (_, number) => ({ vhost: '/', name: `q${number}` }));

  const { status, json } = await broker.ask('POST /api/definitions', { body: { queues } });

  expect([status, json.reason]).toEqual([
    400,
    expect.stringContaining("vhost '/' has 100000 queues, which is the limit"),
  ]);
  expect(await broker.get('/queues')).toEqual([]);
});
