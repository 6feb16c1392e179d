import { expect, test } from 'vitest';
import { ALL_RIGHTS, apiStage } from './api.ts';

const policy = (priority: number) => ({ pattern: '', priority, definition: { 'max-length': 1 } });

test.each([
  ['/users/ada', { password: 'x', tags: [] }, { password: 'x', tags: ['management'] }],
  ['/policies/%2F/cap', policy(0), policy(1)],
  ['/operator-policies/%2F/cap', policy(0), policy(1)],
  ['/permissions/%2F/bob', ALL_RIGHTS, { ...ALL_RIGHTS, read: '' }],
  ['/topic-permissions/%2F/bob', { exchange: 'e', read: '', write: '' }, { exchange: 'e', read: 'a', write: '' }],
])('a conditional PUT of %s neither overwrites nor revives', async (path, first, second) => {
  const api = await apiStage();
  await api.put('/users/bob', { password: 'x', tags: [] });
  const put = async (body: object, headers: Record<string, string>) => {
    const { status, json } = await api.ask(`PUT /api${path}`, { body, headers });
    return json?.error ?? status;
  };
  const tagNow = async () => (await api.ask(`GET /api${path}`)).headers.etag;

  expect(await put(first, { 'if-none-match': '*' })).toBe(201);
  expect(await put(second, { 'if-none-match': '*' })).toBe('already_exists');
  const old = await tagNow();
  expect(await put(second, { 'if-match': `"other", W/${old}` })).toBe(204);
  const latest = await tagNow();
  expect(await put(first, { 'if-match': old })).toBe('changed_meanwhile');
  expect(await tagNow()).toBe(latest);

  await api.must(`DELETE /api${path}`);
  expect(await put(first, { 'if-match': latest })).toBe('deleted_meanwhile');
  expect(await put(first, { 'if-match': '*' })).toBe('deleted_meanwhile');
  expect(await put(first, {})).toBe(201);
});

test.each([
  ['DELETE /api/users/guest', undefined],
  ['POST /api/users/bulk-delete', { users: ['nobody', 'guest'] }],
  ['PUT /api/users/guest', { password: 'guest', tags: 'administrator monitoring' }],
  ['PUT /api/users/guest', { tags: 'administrator' }],
  ['POST /api/definitions', { users: [{ name: 'guest', password: 'guest', tags: [] }] }],
])('%s with %j keeps the last administrator if it is asked to', async (line, body) => {
  const api = await apiStage();
  await api.put('/users/team:ci', { password: 'x', tags: 'administrator' });
  await api.put('/users/passwordless', { tags: 'administrator' });
  const keeping = () => api.ask(`${line}?keep-administrator=true`, { body });

  expect(await keeping()).toMatchObject({ status: 412, json: { error: 'last_administrator' } });

  await api.put('/users/ada', { password: 'x', tags: 'administrator' });
  expect((await keeping()).status).toBe(204);
});

test('without the condition, the last administrator can be deleted, as in RabbitMQ', async () => {
  const api = await apiStage();
  expect(await api.statusOf('DELETE /api/users/guest')).toBe(204);
});
