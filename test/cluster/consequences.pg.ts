import { expect, test } from 'vitest';
import { numbered } from '../support/stage.ts';
import { twoNodes } from './support/nodes.ts';

test('either node says what a change would do to the vhost that one of them owns', async () => {
  const { a, b } = await twoNodes();
  const client = await a.client();
  await client.assertQueue('jobs', { deadLetterExchange: 'amq.fanout' });
  await client.bindQueue('jobs', 'amq.topic', '#');
  await client.send('jobs', numbered(9));
  const policy = { pattern: '^jobs$', definition: { 'max-length': 2 } };
  const file = { ...(await a.api('GET', '/definitions')), policies: [{ vhost: '/', name: 'cap', ...policy }] };

  for (const node of [a, b]) {
    const said = (verb: string, path: string, body?: object) => node.api(verb, `/consequences${path}`, body);
    expect((await said('PUT', '/policies/%2F/cap', policy)).drops.messages).toBe(7);
    expect((await said('DELETE', '/queues/%2F/jobs')).messages.ready).toBe(9);
    expect((await said('DELETE', '/vhosts/%2F')).messages.ready).toBe(9);
    expect((await said('DELETE', '/permissions/%2F/guest')).disconnection.connections).toBe(1);
    expect((await said('DELETE', '/users/guest')).disconnections).toMatchObject([{ vhost: '/', connections: 1 }]);
    expect((await node.ask('DELETE', '/consequences/users/guest?keep-administrator=true')).status).toBe(412);
    const { added, losses } = await said('POST', '/definitions', file);
    expect([Object.keys(added), losses]).toMatchObject([['policies'], [{ vhost: '/', drops: { messages: 7 } }]]);
  }
  expect(await client.depth('jobs')).toBe(9);

  await b.api('PUT', '/policies/%2F/cap', policy);
  for (const path of ['/policy-coverage', '/policy-coverage/%2F'])
    expect(await b.api('GET', path)).toMatchObject([{ name: 'cap', level: 'user', queues: { count: 1 } }]);
});
