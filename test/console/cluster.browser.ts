import { onTestFinished } from 'vitest';
import { Postgres } from '../../compat/cluster/postgres.ts';
import { onLoopback, startNode } from '../cluster/support/nodes.ts';
import { deskAt, test } from './support/desk.ts';

test("one node's console shows every node, and the queues of another", async ({ browser }) => {
  const server = await Postgres.start();
  onTestFinished(() => server.stop());
  const owner = await startNode(server.url, 'owner@here');
  const desk = await deskAt(browser, { cluster: onLoopback(server.url), settings: { nodeName: 'other@here' } });
  await desk.channel.assertQueue('far-away');

  await desk.logIn('overview');

  await desk.sees(/other@here\s+Up for.*\n+.*owner@here\s+Up for.*\//s, 'table');
  await desk.sees('far-away', 'table');

  await owner.broker.alarms.force('low on memory');
  await desk.skip();
  await desk.sees(/low on memory.*on the node owner@here/s, '.state');
  await desk.open('connections');
  await desk.page.getByRole('searchbox').fill('test-cl');
  await desk.sees('test-client', 'tbody');
});
