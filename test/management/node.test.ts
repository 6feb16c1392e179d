import { closeSync, openSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { numbered } from '../support/stage.ts';
import { apiStage } from './api.ts';

test("a node's descriptors are the process's", async () => {
  const api = await apiStage();
  const [before] = await api.get('/nodes');
  const files = numbered(200).map(() => openSync(import.meta.filename, 'r'));
  onTestFinished(() => files.forEach(closeSync));
  const [after] = await api.get('/nodes');
  // Sockets of earlier tests may close meanwhile.
  expect(after.fd_used - before.fd_used).toBeCloseTo(200, -2);
  expect(after.fd_total).toBeGreaterThan(after.fd_used);
});

test("Telegraf reads a node's memory, whose parts add up", async () => {
  const api = await apiStage();
  const [{ name }] = await api.get('/nodes');
  const { total, strategy, reserved_unallocated, ...parts } = (await api.get(`/nodes/${name}/memory`)).memory;
  expect(Object.values<number>(parts).reduce((sum, bytes) => sum + bytes)).toBe(total.allocated);
  expect([strategy, reserved_unallocated]).toEqual(['rss', Math.max(0, total.rss - total.allocated)]);
  expect((await api.get(`/nodes/${name}?memory=true`)).memory.total.rss).toBeGreaterThan(0);
  expect(await api.statusOf('GET /api/nodes/other/memory')).toBe(404);
});

test('the version needs no login', async () => {
  expect(await (await apiStage()).ask('GET /api/version', { login: null })).toMatchObject({
    status: 200,
    json: '4.2.5',
  });
});
