import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { StompClient } from '../../../compat/protocols/stomp/client.ts';
import { frameOf } from '../../../compat/protocols/stomp/wire.ts';
import { configuredStage, userWith } from '../../support/operated.ts';
import { pipe } from '../../support/pipe.ts';
import { as, Q, stompStage, withStomp } from './support.ts';

const configured = async (conf: string) => withStomp(await configuredStage(`leveret.stomp = true\n${conf}`));

test('a client without a login is guest, and so only from this machine', async () => {
  const broker = await stompStage({ definitions: userWith('ann') });
  const fromAfar = () => {
    const [near, far] = pipe();
    broker.listeners.adapters.get('stomp').accept(far, { name: 'afar', isLoopback: false });
    return new StompClient(near);
  };

  await broker.stomp();
  await fromAfar().connect(as('ann'));
  await expect(fromAfar().connect()).rejects.toThrow("Access refused for user 'guest'");
  await expect(broker.stomp({ login: 'ann' })).rejects.toThrow("Access refused for user 'ann'");
});

test.each(['anonymous_login_user = none', 'stomp.default_user = none'])('with %s, a login is needed', async (conf) => {
  const broker = await configured(conf);

  await expect(broker.stomp()).rejects.toThrow('Missing login');
  await broker.stomp({ login: 'guest', passcode: 'guest' });
});

test('the keys choose a default user, vhost and exchange, and an implicit login', async () => {
  const broker = await configured(`default_vhost = shop\ndefault_user = ann\ndefault_pass = pw
    stomp.default_user = ann\nstomp.default_pass = pw\nstomp.default_vhost = shop\nstomp.implicit_connect = true
    stomp.default_topic_exchange = amq.fanout`);
  const client = broker.dial();

  await client.call('SUBSCRIBE', { destination: '/topic/a', id: 1 });
  await client.call('SEND', { destination: '/topic/b' }, 'x');

  expect((await client.next()).headers.destination).toBe('/exchange/amq.fanout/b');
  expect(client.frames).toEqual([]);
});

test('permissions and topic permissions apply, and a refused subscription leaves no queue', async () => {
  const broker = await stompStage();
  await broker.addUser('ann', { configure: '^(stomp-|mine)', read: '^(stomp-|amq.topic)' });
  await broker.api('PUT', '/topic-permissions/%2F/ann', { exchange: 'amq.topic', write: '^ann', read: '^ann' });
  const tryAsAnn = async (command: string, destination: string) =>
    (await broker.stomp(as('ann'))).call(command, { destination });

  await tryAsAnn('SEND', '/topic/ann.x');
  await expect(tryAsAnn('SEND', '/topic/bob')).rejects.toThrow(/^access_refused: .*topic 'bob'/);
  await expect(tryAsAnn('SUBSCRIBE', '/topic/bob')).rejects.toThrow(/topic 'bob'/);
  await expect(tryAsAnn('SUBSCRIBE', '/exchange/amq.topic/bob')).rejects.toThrow(/topic 'bob'/);
  await expect(tryAsAnn('SEND', '/queue/theirs')).rejects.toThrow(/configure access to queue 'theirs'/);
  expect(broker.core.vhost('/').queues.size).toBe(0);
  await expect(tryAsAnn('SUBSCRIBE', '/queue/mine')).rejects.toThrow(/read access to queue 'mine'/);
});

test("a user's limit counts these connections, and deleting the user closes them", async () => {
  const broker = await stompStage();
  await broker.addUser('ann');
  await broker.api('PUT', '/user-limits/ann/max-connections', { value: 1 });
  const first = await broker.stomp(as('ann'));

  await expect(broker.stomp(as('ann'))).rejects.toThrow('Bad CONNECT');
  await broker.api('DELETE', '/users/ann');
  await expect(first.next()).rejects.toThrow(/^connection_forced/);
});

test('frames keep their order while a login server decides', async () => {
  const server = createServer((request, response) => response.end(request.url?.includes('secret') ? 'deny' : 'allow'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const paths = ['user', 'vhost', 'resource', 'topic'].map(
    (kind) => `auth_http.${kind}_path = http://127.0.0.1:${server.address().port}/${kind}`,
  );
  const broker = await configured(['auth_backends.1 = http', 'auth_http.http_method = get', ...paths].join('\n'));
  const client = broker.dial();

  client.write('CONNECT', as('ann'));
  client.write('SUBSCRIBE', { destination: '/topic/*' });
  client.write('SUBSCRIBE', Q);
  client.write('SEND', { destination: '/topic/a', 'reply-to': '/temp-queue/t' }, '1');
  client.write('SEND', Q, '2');
  client.write('SEND', { destination: '/topic/secret' }, '3');

  expect([await client.nextText(), await client.nextText()]).toEqual(['1', '2']);
  await expect(client.next()).rejects.toThrow(/^access_refused/);
});

test('before its login a client has little time and room', async () => {
  const broker = await stompStage();
  const [silent, large, chatty] = [broker.dial(), broker.dial(), broker.dial()];

  large.socket.write('SEND\ncontent-length:200000\n\n');
  chatty.socket.write(Buffer.concat(Array.from({ length: 1000 }, () => frameOf('X'))));

  await expect(large.next()).rejects.toThrow('before it has logged in');
  await chatty.closed;
  expect(chatty.frames.length).toBeLessThan(300);
  await broker.advance(10_000);
  await silent.closed;
});

test.each(['', 'stomp.implicit_connect = true'])(
  "a page's HTTP request cannot carry frames, with '%s'",
  async (conf) => {
    const broker = await configured(conf);
    const page = broker.dial();
    const request = 'POST / HTTP/1.1\r\nHost: localhost\r\nOrigin: https://evil.example\r\n\r\n\0';

    page.socket.end(Buffer.concat([Buffer.from(request), frameOf('CONNECT'), frameOf('SEND', Q, 'forged')]));
    await page.closed;

    await expect.poll(() => broker.core.clients.connections.size).toBe(0);
    expect(broker.depth('q')).toBeUndefined();
    await expect(page.next()).rejects.toThrow('not STOMP');
  },
);
