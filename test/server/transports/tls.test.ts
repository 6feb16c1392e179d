import { once } from 'node:events';
import { get } from 'node:https';
import { connect as connectTcp } from 'node:net';
import { type ConnectionOptions, connect as connectTls } from 'node:tls';
import { connect, credentials } from 'amqplib';
import { describe, expect, test } from 'vitest';
import { PROTOCOL_HEADER } from '../../../src/protocols/amqp091/codec/frame-parser.ts';
import { userWith } from '../../support/operated.ts';
import { CA, pathOf, secureBroker, showing } from './secure-broker.ts';

const OPTIONAL = { verify: 'verify_peer', fail_if_no_peer_cert: 'false' };
const REQUIRED = { verify: 'verify_peer', fail_if_no_peer_cert: 'true' };

type Secure = Awaited<ReturnType<typeof secureBroker>>;

async function roundTrip(broker: Secure, options: object): Promise<string> {
  const connection = await connect(`amqps://127.0.0.1:${broker.amqpsPort}`, { ...CA, noDelay: true, ...options });
  const channel = await connection.createChannel();
  const { queue } = await channel.assertQueue('', { exclusive: true });
  channel.sendToQueue(queue, Buffer.from('sealed'));
  const message = await channel.get(queue);
  await connection.close();
  return message ? message.content.toString() : '';
}

async function health(broker: Secure, options: object): Promise<number> {
  const request = get(`https://127.0.0.1:${broker.httpsPort}/health`, { ...CA, ...options, agent: false });
  const [response] = await once(request, 'response');
  return response.resume().statusCode;
}

const admits = (attempt: Promise<unknown>) => attempt.then(Boolean, () => false);

describe.each([
  ['AMQPS', (broker: Secure, options: object) => roundTrip(broker, options).then((text) => text === 'sealed')],
  ['HTTPS', (broker: Secure, options: object) => health(broker, options).then((status) => status === 200)],
])('over %s', (_, visit) => {
  test.each([
    ['not asked for', {}, { none: true, hare: true, chained: true, forged: true }],
    ['optional', OPTIONAL, { none: true, hare: true, chained: true, forged: false }],
    ['required', REQUIRED, { none: false, hare: true, chained: true, forged: false }],
    ['required by verify_peer alone', { verify: 'verify_peer' }, { none: false, hare: true, forged: false }],
    ['required, at depth 0', { ...REQUIRED, depth: '0' }, { none: false, hare: true, chained: false, forged: false }],
    ['optional, at depth 1', { ...OPTIONAL, depth: '1' }, { none: true, hare: true, chained: true, forged: false }],
  ])('when client certificates are %s, the right clients get in', async (_, settings, expected) => {
    const broker = await secureBroker(settings);

    const admitted: Record<string, boolean> = {};
    for (const name of Object.keys(expected)) {
      admitted[name] = await admits(visit(broker, name === 'none' ? {} : showing(name)));
    }

    expect(admitted).toEqual(expected);
    expect(broker.logs.filter(({ level }) => level === 'error')).toEqual([]);
  });
});

test('an untrusted certificate is logged with what is wrong with it', async () => {
  const broker = await secureBroker(OPTIONAL);

  await expect(roundTrip(broker, showing('forged'))).rejects.toThrow();

  expect(broker.logs.filter(({ level }) => level === 'warn')).toMatchObject([
    { msg: 'TLS handshake failed', peer: '127.0.0.1', cause: 'UNABLE_TO_VERIFY_LEAF_SIGNATURE' },
  ]);
});

test.each(['TLSv1.2', 'TLSv1.3'] as const)(
  'a %s session is not resumed, which would hide its chain',
  async (maxVersion) => {
    const broker = await secureBroker({ ...REQUIRED, depth: '1' });
    const visit = async (options: ConnectionOptions) => {
      const socket = connectTls(broker.amqpsPort, '127.0.0.1', {
        ...CA,
        ...showing('chained'),
        maxVersion,
        ...options,
      });
      let session: Buffer | undefined;
      socket.on('session', (ticket) => (session = ticket)).write(PROTOCOL_HEADER);
      await once(socket, 'data');
      const isResumed = socket.isSessionReused();
      socket.destroy();
      return { session, isResumed };
    };

    const { session } = await visit({});

    expect(await visit({ session })).toMatchObject({ isResumed: false });
  },
);

test.each([
  ['true', 'renegotiated'],
  ['false', 'refused'],
])('with client_renegotiation = %s, a second handshake is %s', async (client_renegotiation, outcome) => {
  const broker = await secureBroker({ client_renegotiation });
  const socket = connectTls(broker.amqpsPort, '127.0.0.1', { ...CA, maxVersion: 'TLSv1.2' }).resume();
  await once(socket, 'secureConnect');

  const result = await new Promise((resolve) => {
    socket.on('error', () => resolve('refused')).renegotiate({}, () => resolve('renegotiated'));
  });
  socket.destroy();

  expect(result).toBe(outcome);
});

test('only the listed versions are spoken', async () => {
  const broker = await secureBroker({ 'versions.1': 'tlsv1.3' });

  await expect(roundTrip(broker, { maxVersion: 'TLSv1.2' })).rejects.toThrow('protocol version');
  expect(await roundTrip(broker, {})).toBe('sealed');
});

test('a key may have a password', async () => {
  const broker = await secureBroker({ keyfile: pathOf('locked-key'), password: 'burrow' });

  expect(await roundTrip(broker, {})).toBe('sealed');
});

test.each([
  ['a wrong password', { keyfile: pathOf('locked-key'), password: 'warren' }, /^TLS cannot be set up: (?!.*warren)/],
  ['a key of another certificate', { certfile: pathOf('ca') }, 'key values mismatch'],
  ['a missing file', { certfile: pathOf('absent') }, 'absent.pem does not exist'],
  ['verification without authorities', { ...OPTIONAL, cacertfile: undefined }, 'need a CA file'],
  ['certificates that are demanded and not verified', { fail_if_no_peer_cert: 'true' }, 'needs ssl_options.verify'],
  ['a CA file without a certificate', { ...OPTIONAL, cacertfile: pathOf('key') }, 'the CA file holds no certificate'],
])('%s stops the start', async (_, settings, error) => {
  await expect(secureBroker(settings)).rejects.toThrow(error);
});

describe('EXTERNAL', () => {
  const external = (name?: string) => ({ ...(name && showing(name)), credentials: credentials.external() });
  const MECHANISMS = 'auth_mechanisms.1 = PLAIN\nauth_mechanisms.2 = EXTERNAL';

  test.each([
    ['hare', 'distinguished_name', 'CN=hare,O=Meadow'],
    ['hare', 'common_name', 'hare'],
    ['ornate', 'distinguished_name', 'EMAILADDRESS=zoe@example.org,GIVENNAME=Zo\\C3\\AB,OU=a+OU=b,O=Hedge\\, Ditch'],
  ])('takes the certificate %s, by its %s, for the user %s', async (name, from, user) => {
    const broker = await secureBroker(OPTIONAL, `${MECHANISMS}\nssl_cert_login_from = ${from}`, userWith(user));

    expect(await roundTrip(broker, external(name))).toBe('sealed');
    expect(broker.logs).toContainEqual(expect.objectContaining({ msg: 'Connected', user }));
  });

  test('refuses a good certificate that names no user', async () => {
    const broker = await secureBroker(OPTIONAL, MECHANISMS, userWith('hare'));

    await expect(roundTrip(broker, external('hare'))).rejects.toThrow('403');
  });

  test.each([
    ['shows no certificate', OPTIONAL, MECHANISMS, undefined],
    ['shows one that is not verified', {}, MECHANISMS, 'hare'],
    ['meets a broker that does not list it', OPTIONAL, '', 'hare'],
  ])('is not offered to a client that %s', async (_, settings, conf, name) => {
    const broker = await secureBroker(settings, conf, userWith('CN=hare,O=Meadow'));

    await expect(roundTrip(broker, external(name))).rejects.toThrow('SASL mechanism EXTERNAL is not provided');
  });
});

test('close() ends every socket, in whatever state, and frees the ports', async () => {
  const broker = await secureBroker();
  const ports = [broker.amqpsPort, broker.httpsPort];
  const mute = ports.map((port) => connectTcp(port, '127.0.0.1'));
  const idle = ports.map((port) => connectTls(port, '127.0.0.1', CA));
  await Promise.all(idle.map((socket) => once(socket, 'secureConnect')));
  const client = await connect(`amqps://127.0.0.1:${broker.amqpsPort}`, { ...CA, noDelay: true });
  const farewell = once(client, 'close');
  const ended = [...mute, ...idle].map(
    (socket) =>
      new Promise((resolve) =>
        socket
          .on('error', () => {})
          .on('close', resolve)
          .resume(),
      ),
  );

  await broker.close();

  await Promise.all(ended);
  expect(await farewell).toMatchObject([{ code: 320 }]);
  for (const port of ports)
    await expect(once(connectTcp(port, '127.0.0.1'), 'connect')).rejects.toThrow('ECONNREFUSED');
});
