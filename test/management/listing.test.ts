import { expect, test } from 'vitest';
import { numbered } from '../support/stage.ts';
import { apiStage } from './api.ts';

const DEPTHS = { beta: 10, Alpha: 2, gamma: 0, alpine: 9, delta: 1 };

async function stageWithQueues() {
  const api = await apiStage();
  const client = await api.client();
  for (const [name, depth] of Object.entries(DEPTHS)) {
    await client.assertQueue(name);
    await client.send(name, numbered(depth));
  }
  return api;
}

test('lists are sorted, filtered and paged', async () => {
  const api = await stageWithQueues();
  const names = async (query: string) => {
    const answer = await api.get(`/queues?${query}`);
    return (answer.items ?? answer).map(({ name }: { name: string }) => name).join(' ');
  };
  expect(await names('')).toBe('Alpha alpine beta delta gamma');
  expect(await names('sort=messages')).toBe('gamma delta Alpha alpine beta');
  expect(await names('sort=message_stats.publish&sort_reverse=true&page=1&page_size=2')).toBe('beta alpine');
  expect(await names('page=3&page_size=2')).toBe('gamma');
  expect(await names('page=1&name=ALP')).toBe('Alpha alpine');
  expect(await names('page=1&name=.')).toBe('');
  expect(await names('page=1&use_regex=true&name=ta$')).toBe('beta delta');
});

test('a page says how much there is', async () => {
  const api = await stageWithQueues();
  expect(await api.get('/queues?page=2&page_size=3&use_regex=true&name=a$&columns=name')).toEqual({
    items: [{ name: 'gamma' }],
    item_count: 1,
    filtered_count: 4,
    total_count: 5,
    page: 2,
    page_count: 2,
    page_size: 3,
  });
});

test('columns narrow lists and single things, to any depth', async () => {
  const api = await stageWithQueues();
  const columns = 'columns=name,message_stats.publish,nonsense';
  expect((await api.get(`/queues?${columns}`))[0]).toEqual({ name: 'Alpha', message_stats: { publish: 2 } });
  expect(await api.get(`/queues/%2F/beta?${columns}`)).toEqual({ name: 'beta', message_stats: { publish: 10 } });
});

test.each([
  ['page=0', 'count from 1'],
  ['page=first', 'whole numbers'],
  ['page=1&page_size=501', '500'],
  ['page=2', 'out of range'],
  ['page=1&use_regex=true&name=(', 'not a usable regular expression'],
  ['page=1&use_regex=true&name=(a?){600}', 'more than 512 parts'],
])('?%s is refused', async (query, cause) => {
  const api = await apiStage();
  expect(await api.ask(`GET /api/exchanges?${query}`)).toMatchObject({
    status: 400,
    json: { reason: expect.stringContaining(cause) },
  });
});
