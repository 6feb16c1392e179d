import { expect, test } from 'vitest';
import { devRoutes } from '../../src/management/routes/dev.ts';
import { messageRoutes } from '../../src/management/routes/messages.ts';
import { streamRoutes } from '../../src/management/routes/streams.ts';
import { apiStage } from './api.ts';

test.each([
  ['', { ids: [0] }, "unknown field 'ids': this route takes id"],
  ['', { dry_run: true }, "unknown field 'dry_run'"],
  ['', { constructor: 1 }, "unknown field 'constructor'"],
  ['?id=0', {}, "unknown query parameter 'id'"],
])('a replay with %s%j is refused, and moves nothing', async (query, body, reason) => {
  const api = await apiStage();
  const client = await api.client();
  for (const queue of ['jobs', 'dead']) await client.assertQueue(queue);
  await client.send('dead', 'x', { headers: { 'x-death': [{ queue: 'jobs' }] } });

  const answer = await api.ask(`POST /api/queues/%2F/dead/replay${query}`, { body });

  expect(answer).toMatchObject({ status: 400, json: { reason: expect.stringContaining(reason) } });
  expect(await client.depth('dead')).toBe(1);
});

test("every route of Leveret's own refuses an unknown field and an unknown query parameter", async () => {
  const api = await apiStage({ dev: true, testControls: 'manual' });
  await api.put('/queues/%2F/s', { durable: true, arguments: { 'x-queue-type': 'stream' } });
  const names = { ':vhost': '%2F', ':queue': 's', ':exchange': 'amq.direct', ':group': 'g' };

  for (const [verb, pattern] of [...messageRoutes, ...streamRoutes, ...devRoutes({} as never)]) {
    const line = `${verb} /api${pattern.replace(/:\w+/g, (name) => names[name])}`;
    expect((await api.ask(`${line}?typo=1`)).text, line).toContain("unknown query parameter 'typo'");
    const withBody = { body: '{"typo":1}', headers: { 'content-length': '10' } };
    expect((await api.ask(line, withBody)).text, line).toContain("unknown field 'typo'");
  }
});
