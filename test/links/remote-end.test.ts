import { describe, expect, onTestFinished, test } from 'vitest';
import { PartitionProxy } from '../../compat/cluster/partition-proxy.ts';
import type { LinkMessage } from '../../src/links/ends/end.ts';
import { RemoteEnd, type RemoteOptions } from '../../src/links/ends/remote-end.ts';
import { Unconfirmed } from '../../src/links/ends/unconfirmed.ts';
import { contentOf } from '../../src/message/content.ts';
import { EMPTY_TABLE } from '../../src/message/field.ts';
import { encodeProperties } from '../../src/message/properties.ts';
import { parseAmqpUri } from '../../src/protocols/amqp091/client/uri.ts';
import { pathOf, secureBroker } from '../server/transports/secure-broker.ts';
import { ManualClock } from '../support/manual-clock.ts';
import { PASSWORD, userWith } from '../support/operated.ts';
import { scratchFolder } from '../support/stage.ts';
import { eventually, linkStage, tcpServer } from './support.ts';

async function dial(uri: string, options: Partial<RemoteOptions> = {}) {
  const end = await RemoteEnd.dial(parseAmqpUri(uri), { name: 'Test link', ...options });
  onTestFinished(() => end.close());
  return end;
}

const messageOf = (body: string, messageId = ''): LinkMessage => ({
  exchange: '',
  routingKey: 'jobs',
  ...contentOf(encodeProperties({ messageId }), Buffer.from(body)),
});

async function behindProxy(query: string) {
  const [broker, clock] = [await linkStage(), new ManualClock()];
  const proxy = await PartitionProxy.to(Number(new URL(broker.url).port));
  const end = await dial(`amqp://127.0.0.1:${proxy.port}?${query}`, { clock });
  onTestFinished(() => proxy.close());
  return { broker, clock, proxy, end };
}

describe('a URI', () => {
  test.each([
    ['amqp://', { address: undefined, vhost: '/', shown: 'amqp://' }],
    ['amqp://ada:p%40ss@/a%2Fb', { address: undefined, username: 'ada', password: 'p@ss', vhost: 'a/b' }],
    [' amqp://ada:p@ss:+@mill/ ', { address: { host: 'mill', port: 5672 }, password: 'p@ss:+', shown: 'amqp://mill/' }],
    ['amqp://:5673', { address: { host: 'localhost', port: 5673 } }],
    ['amqps://[::1]?heartbeat=5&other=1', { address: { host: '::1', port: 5671 }, heartbeatSeconds: 5 }],
    [
      'amqps://mill?password=a+b&auth_mechanism=external',
      { tls: { verifies: true, passphrase: 'a+b' }, mechanisms: ['EXTERNAL'] },
    ],
  ])('%s is read', (text, expected) => expect(parseAmqpUri(text)).toMatchObject(expected));

  test.each([
    ['http://mill', 'must be like'],
    ['amqp://mill/a/b', 'must be like'],
    ['amqp://ada:100%@mill', 'its password has a %'],
    ['amqp://mill:70000', 'the port must be'],
    ['amqp://mill?frame_max=10', 'frame_max must be'],
    ['amqps://mill?verify=no', 'verify must be'],
  ])('%s is refused', (text, cause) => expect(() => parseAmqpUri(text)).toThrow(cause));
});

test('TLS verifies the broker, and can log in with a certificate', async () => {
  const settings = { verify: 'verify_peer', fail_if_no_peer_cert: 'false' };
  const mechanisms = 'auth_mechanisms.1 = AMQPLAIN\nauth_mechanisms.2 = EXTERNAL\nssl_cert_login_from = common_name';
  const { amqpsPort } = await secureBroker(settings, mechanisms, userWith('hare'));
  const trusting = `cacertfile=${pathOf('ca')}`;
  const external = `${trusting}&auth_mechanism=external&certfile=${pathOf('hare')}&keyfile=${pathOf('locked-key')}`;
  for (const [query, outcome] of [
    ['', /CERT|UNABLE_TO_VERIFY/],
    ['verify=verify_none', /^open$/],
    [trusting, /^open$/],
    [`${trusting}&server_name_indication=localhost`, /^open$/],
    [`${trusting}&server_name_indication=other`, /ALTNAME_INVALID/],
    [`${trusting}&auth_mechanism=plain`, /does not offer the login mechanism PLAIN/],
    [`${external}&password=burrow`, /^open$/],
    [`${external}&password=wrong`, /keyfile: .* must hold a private key/],
    [`cacertfile=${scratchFolder()}`, /must be a plain file/],
  ] as const) {
    const opening = dial(`amqps://hare:${PASSWORD}@127.0.0.1:${amqpsPort}?${query}`);
    expect(await opening.then(() => 'open', String), query).toMatch(outcome);
  }
});

test('the broker lists the connection by its name, and a refused request leaves it open', async () => {
  const { broker, end } = await behindProxy('heartbeat=7');
  const queue = { name: 'jobs', durable: true, exclusive: false, autoDelete: false, arguments: EMPTY_TABLE };
  expect([await end.findQueue('jobs'), await end.hasExchange('none')]).toEqual([undefined, false]);
  await end.declareQueue(queue);
  await expect(end.declareQueue({ ...queue, durable: false })).rejects.toMatchObject({ kind: 'PRECONDITION_FAILED' });
  end.publish(messageOf('one'), true);
  await eventually(() => end.findQueue('jobs')).toMatchObject({ messageCount: 1 });
  expect(await end.get('jobs')).toMatchObject({ message: messageOf('one'), tag: 1, messageCount: 0 });
  expect(await end.get('jobs')).toBeUndefined();
  expect(await broker.api('GET', '/connections')).toMatchObject([
    { timeout: 7, client_properties: { connection_name: 'Test link' } },
  ]);
});

test('a broker that falls silent is noticed after two heartbeats, unless it is not being read', async () => {
  const { clock, proxy, end } = await behindProxy('heartbeat=5');
  proxy.cut();
  end.setPaused(true);
  await clock.advance(100_000);
  expect(end.hasRoom).toBe(true);
  end.setPaused(false);
  await clock.advance(10_000);
  expect(await end.ended).toMatchObject({ message: expect.stringContaining('missed its heartbeats') });
});

test('a request that gets no answer ends the connection', async () => {
  const { clock, proxy, end } = await behindProxy('heartbeat=60');
  proxy.cut();
  const asking = end.findQueue('jobs').catch(String);
  await clock.advance(61_000);
  expect(await asking).toContain('did not send channel.open-ok within 60 s');
});

test('a broker that does not read leaves the end without room', async () => {
  const { proxy, end } = await behindProxy('');
  let hadRoomAgain = false;
  proxy.cut();
  for (let count = 0; count < 100 && end.hasRoom; count++) end.publish(messageOf('x'.repeat(100_000)), false);
  expect(end.hasRoom).toBe(false);
  end.publisher = { onConfirm() {}, onRoom: () => (hadRoomAgain = true) };
  proxy.restore();
  await eventually(() => hadRoomAgain).toBe(true);
});

test('a server that says nothing, or speaks another protocol, is given up', async () => {
  const clock = new ManualClock();
  const silent = await tcpServer((socket) => socket.resume());
  const opening = dial(`${silent.uri}?connection_timeout=3000`, { clock }).catch(String);
  await eventually(silent.connections).toBe(1);
  await clock.advance(3000);
  expect(await opening).toContain('did not open a connection within 3 s');
  const web = await tcpServer((socket) => socket.resume().write('HTTP/1.1 400 Bad Request\r\n\r\n'));
  await expect(dial(web.uri)).rejects.toThrow('does not speak AMQP 0-9-1');
});

test('a message above the limit ends the connection, and stays in its queue', async () => {
  const broker = await linkStage();
  const client = await broker.client();
  await client.assertQueue('jobs');
  await client.send('jobs', 'x'.repeat(11));
  const end = await dial(broker.url, { maxBodyBytes: 10 });
  await expect(end.get('jobs')).rejects.toThrow('a message of 11 bytes, and the limit is 10');
  await eventually(() => client.depth('jobs')).toBe(1);
});

describe('a return', () => {
  function outcomesOf(published: LinkMessage[], hear: (unconfirmed: Unconfirmed) => void) {
    const [unconfirmed, outcomes] = [new Unconfirmed(), [] as string[]];
    for (const message of published) unconfirmed.add(message, true);
    hear(unconfirmed);
    unconfirmed.noteAnswer('ack', published.length, true);
    unconfirmed.report({ onConfirm: (count, outcome) => outcomes.push(...Array(count).fill(outcome)), onRoom() {} });
    return outcomes;
  }

  test('is matched by its properties too', () => {
    const outcomes = outcomesOf([messageOf('', 'a'), messageOf('', 'b')], (each) =>
      each.noteReturn(messageOf('', 'b')),
    );
    expect(outcomes).toEqual(['accepted', 'unroutable']);
  });

  test('whose properties the broker has changed counts for all that it may be', () => {
    const published = [messageOf('1', 'a'), messageOf('2'), messageOf('1', 'b')];
    const outcomes = outcomesOf(published, (each) => each.noteReturn(messageOf('1', 'changed')));
    expect(outcomes).toEqual(['unroutable', 'accepted', 'unroutable']);
  });

  test('is not spent on an identical message that a queue has refused', () => {
    const outcomes = outcomesOf([messageOf('1'), messageOf('1')], (each) => {
      each.noteReturn(messageOf('1'));
      each.noteAnswer('ack', 2, false);
      each.noteAnswer('nack', 1, false);
    });
    expect(outcomes).toEqual(['refused', 'unroutable']);
  });
});
