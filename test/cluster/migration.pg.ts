import { expect, test, vi } from 'vitest';
import { runMigration } from '../../src/cli/migrate.ts';
import { operatedStage } from '../support/operated.ts';
import { numbered } from '../support/stage.ts';
import { twoNodes } from './support/nodes.ts';

test('a migration works through any node, and goes on through another after the owner has stopped', async () => {
  const [source, { a, b }] = [await operatedStage(), await twoNodes()];
  const [log, error] = [vi.spyOn(console, 'log'), vi.spyOn(console, 'error')];
  for (const spy of [log, error]) spy.mockImplementation(() => {});
  const through = (node: typeof a, from = source.url) => {
    const url = node.httpUrl?.replace('//', '//guest:guest@');
    return runMigration({ from, fromApi: String(source.httpUrl), url, copy: true, quiet: true });
  };
  await source.api('PUT', '/vhosts/shop');
  const client = await source.logIn('guest', { password: 'guest', vhost: 'shop' });
  await client.assertQueue('jobs');
  await client.send('jobs', numbered(3));

  expect(await through(a, `${b.url}/shop`)).toBe(1);
  expect(error.mock.calls.join()).toContain('cannot be its own source');
  expect(await through(a)).toBe(0);
  await b.close();
  await expect.poll(() => a.owned(), { timeout: 20_000 }).toContain('shop');
  await client.send('jobs', '3');
  expect(await through(a)).toBe(0);

  expect(await (await a.client('shop')).drainTexts('jobs')).toEqual(numbered(4));
});
