import { expect, test, vi } from 'vitest';
import { apiOf } from '../support/kit.ts';
import { twoNodes } from './support/nodes.ts';

test('an administrator who is deleted while a change waits for the catalog is refused', async () => {
  const { a, b } = await twoNodes();
  const account = { password: 'secret', tags: 'administrator' };
  await a.api('PUT', '/users/ann', account);
  const changeCatalog = vi.spyOn(b.cluster, 'changeCatalog');

  const { answer } = await a.cluster.changeCatalog(async () => {
    const answer = apiOf(b, 'ann:secret')('PUT', '/users/ann', account);
    await expect.poll(() => changeCatalog).toHaveBeenCalled();
    a.broker.users.delete(a.broker.users.find('ann'));
    return { answer };
  });

  expect(await answer).toMatchObject({ status: 401 });
  expect(await b.ask('GET', '/users/ann')).toMatchObject({ status: 404 });
});
