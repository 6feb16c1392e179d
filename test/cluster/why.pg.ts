import { expect, test } from 'vitest';
import { twoNodes } from './support/nodes.ts';

test('every node tells why, and lists the losses of a vhost that another owns', async () => {
  const { a, b } = await twoNodes();
  const client = await a.client('shop');
  await client.assertQueue('jobs', { maxLength: 1 });
  await client.send('jobs', ['first', 'second'], { messageId: 'm' });

  for (const node of [a, b]) {
    expect((await node.api('GET', '/why/shop?id=m')).json).toMatchObject({
      found: [{ state: 'ready', queue: 'jobs' }],
      losses: [{ reason: 'overflowed' }],
    });
    expect((await node.api('GET', '/losses/shop?queue=jobs')).json.counts).toEqual({ overflowed: 1 });
  }
});
