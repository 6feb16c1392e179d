import { onTestFinished } from 'vitest';
import { Postgres } from '../../compat/cluster/postgres.ts';
import { onLoopback, startNode } from '../cluster/support/nodes.ts';
import { deskAt, test } from './support/desk.ts';

test("one node's console shows every node, and the queues of another", async ({ browser }) => {
  const server = await Postgres.start();
  onTestFinished(() => server.stop());
  await startNode(server.url, 'owner@here');
  const desk = await deskAt(browser, { cluster: onLoopback(server.url), settings: { nodeName: 'other@here' } });
  await desk.channel.assertQueue('far-away');

  await desk.logIn('overview');

  await desk.sees(/other@here\s+Up for.*\n+.*owner@here\s+Up for.*\//s, 'table');
  await desk.sees('far-away', 'table');
});
