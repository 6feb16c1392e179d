import { expect, test, vi } from 'vitest';
import { twoNodes } from './support/nodes.ts';

test('every node tells why, and lists the losses of a vhost that another owns', async () => {
  const { a, b } = await twoNodes();
  const client = await a.client('shop');
  await client.assertQueue('jobs', { maxLength: 1 });
  await client.send('jobs', ['first', 'second'], { messageId: 'm' });

  for (const node of [a, b]) {
    expect(await node.api('GET', '/why/shop?id=m')).toMatchObject({
      found: [{ state: 'ready', queue: 'jobs' }],
      losses: [{ reason: 'overflowed' }],
    });
    expect((await node.api('GET', '/losses/shop?queue=jobs')).counts).toEqual({ overflowed: 1 });
  }
});

test('a search on the owner ends when the client of another node goes', async () => {
  const { a, b } = await twoNodes();
  const client = await a.client('shop');
  await client.assertQueue('jobs');
  await client.send('jobs', 'x');
  const queue = b.broker.vhost('shop').anyQueue('jobs');
  const { value: browsed } = await queue.browse(0).next();
  const leaving = new AbortController();
  const ended = new Promise<void>((onEnd) => {
    vi.spyOn(queue, 'browse').mockImplementation(async function* endless() {
      leaving.abort();
      try {
        for (;;) yield browsed;
      } finally {
        onEnd();
      }
    });
  });

  const options = { headers: { authorization: `Basic ${btoa('guest:guest')}` }, signal: leaving.signal };
  await expect(fetch(`${a.httpUrl}/api/why/shop?id=m&max_searched=${2 ** 50}`, options)).rejects.toThrow('aborted');

  await ended;
});
