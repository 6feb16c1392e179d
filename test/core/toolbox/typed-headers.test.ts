import { expect, test } from 'vitest';
import { toolboxStage } from './stage.ts';

const PUBLISH = '/exchanges/%2F/amq.default/publish';
const MESSAGE = { routing_key: 'jobs', payload: '', payload_encoding: 'string', properties: {} };

test('typed headers are published, and a search gives them back on request', async () => {
  const { broker, search } = await toolboxStage({ jobs: {} });
  const headers = { at: { timestamp: 7 }, raw: { bytes: 'QUI=' }, in: { table: { n: [{ int16: -2 }, '2'] } } };
  await broker.api('POST', PUBLISH, { ...MESSAGE, typed_headers: headers });

  expect((await search('jobs', { typed_headers: true }))[0].typed_headers).toEqual(headers);
  expect((await search('jobs'))[0]).not.toHaveProperty('typed_headers');
});

test('typed headers that are wrong, or stand beside plain ones, publish nothing', async () => {
  const { broker, search } = await toolboxStage({ jobs: {} });
  const publish = (fields: object) => broker.api('POST', PUBLISH, { ...MESSAGE, ...fields });

  await expect(publish({ typed_headers: { n: { int8: 300 } } })).rejects.toThrow('typed_headers.n must be a whole');
  await expect(publish({ typed_headers: {}, properties: { headers: { a: 1 } } })).rejects.toThrow('give either');
  expect(await search('jobs')).toEqual([]);
});
