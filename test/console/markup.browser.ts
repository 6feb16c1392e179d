import { connect } from 'amqplib';
import { expect } from 'vitest';
import { deskAt, test } from './support/desk.ts';

/** Its last character reverses the text that follows it. */
const markup = (where: string): string => `"><img src=x class=injected onerror=alert(1)>&amp;${where}\u202e`;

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
  await desk.send(exchange, markup('stray'), '');
  const headers = { [markup('header')]: markup('value'), 'x-death': [{ queue: markup('death') }, null, 7] };
  await desk.send(exchange, key, markup('body'), { headers, messageId: markup('id') });
  const [inUrl, kept] = [encodeURIComponent, markup('kept')];
  await desk.channel.assertQueue(kept);
  await desk.api('POST', 'jobs/%2F', { action: 'copy', queue, to: kept, wait: 30_000 });
  await desk.api('PUT', `user-limits/${inUrl(markup('user'))}/max-channels`, { value: 1 });
  const ends = { 'src-uri': 'amqp://', 'src-queue': markup('source'), 'dest-uri': 'amqp://', 'dest-queue': kept };
  await desk.api('PUT', `parameters/shovel/%2F/${inUrl(markup('shovel'))}`, {
    value: { ...ends, 'src-predeclared': true },
  });

  const pages: Record<string, string[]> = {
    overview: ['queue'],
    queues: ['queue', 'policy'],
    [`queues/${encodeURIComponent(queue)}`]: ['queue', 'exchange', 'key', 'header', 'value', 'body', 'death'],
    [`exchanges/${encodeURIComponent(exchange)}`]: ['exchange', 'key', 'queue', 'stray'],
    [`topology?${new URLSearchParams({ exchange, key })}`]: ['exchange', 'key', 'queue'],
    trace: ['key', 'body', 'queue'],
    [`queues/${inUrl(queue)}?by=routing_key`]: ['key'],
    [`queues/${inUrl(queue)}?tab=consumers`]: ['consumer'],
    [`find?id=${inUrl(markup('id'))}`]: ['id', 'queue', 'consumer'],
    [`publish?${new URLSearchParams({ exchange, key })}`]: ['queue'],
    bindings: ['exchange', 'key', 'queue'],
    jobs: ['queue', 'kept'],
    links: ['shovel', 'source', 'kept'],
    limits: ['user'],
    [`policies/${inUrl(markup('policy'))}`]: ['policy', 'queue'],
    [`users/${inUrl(markup('user'))}`]: ['user', 'tag'],
    connections: ['client'],
    consumers: ['consumer'],
    policies: ['policy'],
    users: ['user', 'tag'],
    vhosts: ['vhost', 'description'],
    [`queues?${new URLSearchParams({ vhost: markup('link') })}`]: ['link'],
  };
  const expectText = async (where: string, places: string[], within = 'main') => {
    // A name in quotes has a backslash before its own quote, and the picture may wrap one anywhere.
    const shown = async () => (await desk.page.locator(within).textContent())?.replace(/\s/g, '');
    for (const place of places) await expect.poll(shown).toContain(markup(place).slice(1, -1).replaceAll(' ', ''));
    expect(await shown(), where).not.toContain('\u202e');
    expect(await desk.page.locator('.injected').count(), where).toBe(0);
  };
  for (const [route, places] of Object.entries(pages)) {
    await desk.open(route);
    await expectText(route, places);
  }
  await desk.open(`exchanges/${inUrl(exchange)}`);
  await desk.press('Delete');
  await expectText('a preview', ['exchange', 'queue'], 'dialog');
  await named.close();
});
