import { expect, test } from 'vitest';
import { inBatches } from '../../src/links/catalog-changes.ts';

test('a thousand links that store a record during a change share the next one, in order', async () => {
  let changes = 0;
  const stored = [];
  const waiting = [];
  const indexes = Array.from({ length: 1000 }, (_, index) => index);
  const change = inBatches((work) => {
    changes++;
    return work();
  });
  await change(async () => {
    for (const index of indexes) waiting.push(change(async () => void stored.push(index)));
  });
  await Promise.all(waiting);
  expect([changes, stored]).toEqual([2, indexes]);
});

test('a failed change fails all its work, and failed work fails only itself', async () => {
  let isDown = true;
  const change = inBatches((work) => (isDown ? Promise.reject(new Error('no lease')) : work()));
  const outcomes = () => Promise.allSettled([change(() => Promise.reject(new Error('own'))), change(async () => {})]);
  expect(await outcomes()).toMatchObject([{ reason: { message: 'no lease' } }, { reason: { message: 'no lease' } }]);
  isDown = false;
  expect(await outcomes()).toMatchObject([{ reason: { message: 'own' } }, { status: 'fulfilled' }]);
});
