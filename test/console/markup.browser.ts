import { connect } from 'amqplib';
import { expect } from 'vitest';
import { deskAt, test } from './support/desk.ts';

const markup = (where: string): string => `"><img src=x class=injected onerror=alert(1)>&amp;${where}`;

test('markup in names, headers and bodies stays text on every page', async ({ browser }) => {
  const [queue, exchange, key] = [markup('queue'), markup('exchange'), markup('key')];
  const definitions = {
    vhosts: [{ name: '/' }, { name: markup('vhost'), description: markup('description') }],
    users: [
      { name: 'guest', password: 'guest', tags: 'administrator' },
      { name: markup('user'), password: 'secret', tags: [markup('tag')] },
    ],
    permissions: [{ user: 'guest', vhost: '/', configure: '.*', write: '.*', read: '.*' }],
    policies: [{ vhost: '/', name: markup('policy'), pattern: 'queue', definition: { 'max-length': 9 } }],
  };
  const desk = await deskAt(browser, { definitions });
  const named = await connect(desk.broker.url, { clientProperties: { connection_name: markup('client') } });
  await desk.channel.assertExchange(exchange, 'direct');
  await desk.channel.assertQueue(queue);
  await desk.channel.bindQueue(queue, exchange, key);
  await desk.channel.consume(queue, () => {}, { consumerTag: markup('consumer') });
  await desk.logIn('trace');
  await desk.press('Start tracing');
  await desk.sees('Stop tracing');
  const headers = { [markup('header')]: markup('value'), 'x-death': [{ queue: markup('death') }, null, 7] };
  await desk.send(exchange, key, markup('body'), { headers });

  const pages: Record<string, string[]> = {
    overview: ['queue'],
    queues: ['queue', 'policy'],
    [`queues/${encodeURIComponent(queue)}`]: ['queue', 'exchange', 'key', 'header', 'value', 'body', 'death'],
    [`exchanges/${encodeURIComponent(exchange)}`]: ['exchange', 'key', 'queue'],
    [`topology?${new URLSearchParams({ exchange, key })}`]: ['exchange', 'key', 'queue'],
    trace: ['key', 'body', 'queue'],
    connections: ['client'],
    consumers: ['consumer'],
    policies: ['policy'],
    users: ['user', 'tag'],
    vhosts: ['vhost', 'description'],
    [`queues?${new URLSearchParams({ vhost: markup('link') })}`]: ['link'],
  };
  for (const [route, places] of Object.entries(pages)) {
    await desk.open(route);
    for (const place of places) await desk.sees(markup(place), 'main');
    expect(await desk.page.locator('.injected').count(), route).toBe(0);
  }
  await named.close();
});
