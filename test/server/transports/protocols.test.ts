import { once } from 'node:events';
import { createServer } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import WebSocket, { createWebSocketStream } from 'ws';
import { StompClient } from '../../../compat/protocols/stomp/client.ts';
import { frameOf } from '../../../compat/protocols/stomp/wire.ts';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { startTestBroker } from '../../../src/server/testing/index.ts';
import { configuredStage, fileWith, folderWith, PASSWORD } from '../../support/operated.ts';
import { stage } from '../../support/stage.ts';
import { CA, pathOf, showing } from './secure-broker.ts';

const certificatesAt = (prefix: string) =>
  `${prefix}.certfile = ${pathOf('server')}\n${prefix}.keyfile = ${pathOf('key')}`;

async function listenersFor(files: Record<string, string>, flags = {}) {
  const { options } = await loadConfiguration(flags, { LEVERET_CONFIG_DIR: folderWith(files) });
  const optional = options.listeners.filter(({ protocol }) => /mqtt|stomp/.test(protocol));
  return optional.map(({ protocol, host = '', port }) => `${protocol} ${host}:${port}`);
}

function overWebSocket(url: string | undefined, options = {}) {
  const socket = new WebSocket(url, ['v10.stomp', 'v12.stomp'], options);
  onTestFinished(() => socket.on('error', () => {}).terminate());
  return socket;
}

test.each([
  [{}, {}, []],
  [{ enabled_plugins: '[rabbitmq_mqtt].' }, {}, ['mqtt :1883']],
  [{ enabled_plugins: '[rabbitmq_web_stomp].' }, {}, ['stomp :61613', 'web-stomp :15674']],
  [{ enabled_plugins: '[rabbitmq_web_mqtt].', 'rabbitmq.conf': 'mqtt.listeners.tcp = none' }, {}, ['web-mqtt :15675']],
  [{ enabled_plugins: '[rabbitmq_stomp].', 'rabbitmq.conf': 'leveret.stomp = false\nstomp.default_vhost = a' }, {}, []],
  [{ 'rabbitmq.conf': 'stomp.listeners.tcp.1 = 127.0.0.2:7000' }, {}, ['stomp 127.0.0.2:7000']],
  [{ 'rabbitmq.conf': 'stomp.listeners.tcp.1 = 127.0.0.2:7000' }, { stompPort: 7001 }, ['stomp 127.0.0.2:7001']],
  [{ 'rabbitmq.conf': 'web_stomp.tcp.port = 7000' }, { port: 0 }, ['stomp :0', 'web-stomp :0']],
  [{ 'rabbitmq.conf': 'web_mqtt.tcp.listener = 127.0.0.2:7000' }, {}, ['mqtt :1883', 'web-mqtt 127.0.0.2:7000']],
  [
    { 'advanced.config': '[{rabbitmq_web_stomp, [{tcp_config, []}]}].', enabled_plugins: '[rabbitmq_web_stomp].' },
    {},
    ['stomp :61613'],
  ],
  [
    {
      'advanced.config': '[{rabbitmq_web_mqtt, [{tcp_config, [{ip, {127,0,0,2}}, {port, 7000}, {cowboy_opts, []}]}]}].',
      enabled_plugins: '[rabbitmq_web_mqtt].',
    },
    {},
    ['mqtt :1883', 'web-mqtt 127.0.0.2:7000'],
  ],
  [{}, { mqttPort: 7000 }, ['mqtt :7000']],
  [{ 'advanced.config': '[{rabbitmq_stomp, [{tcp_listeners, [7000]}]}].' }, {}, []],
  [
    {
      'advanced.config': '[{rabbitmq_stomp, [{tcp_listeners, [{"::1", 7000}]}]}].',
      enabled_plugins: '[rabbitmq_stomp].',
    },
    {},
    ['stomp ::1:7000'],
  ],
])('%j with the flags %j listens on %j', async (files, flags, expected) => {
  expect(await listenersFor(files, flags)).toEqual(expected);
});

test.each(['stomp.proxy_protocol = true', 'web_mqtt.ssl.crl_check = true', 'stomp.default_usr = ann'])(
  '%s stops the start',
  async (line) => {
    await expect(listenersFor({ 'rabbitmq.conf': line })).rejects.toThrow(/rabbitmq.conf:1: /);
  },
);

test("an Erlang file's default user is obeyed", async () => {
  const userIn = async (term: string) => {
    const folder = folderWith({ 'advanced.config': `[{rabbitmq_stomp, [{default_user, ${term}}]}].` });
    return (await loadConfiguration({}, { LEVERET_CONFIG_DIR: folder })).options.stomp;
  };

  expect(await userIn('[]')).toEqual({ defaultUser: 'none' });
  expect(await userIn('[{login, "ann"}, {passcode, "pw"}]')).toEqual({ defaultUser: 'ann', defaultPassword: 'pw' });
});

test('a port that is taken stops the start, unless it may move', async () => {
  const holder = createServer().listen(0, '127.0.0.1');
  await once(holder, 'listening');
  onTestFinished(() => void holder.close());
  const { port } = holder.address();
  const start = (mayMove: boolean) =>
    stage({
      listeners: [
        { protocol: 'amqp', host: undefined, port: 0 },
        { protocol: 'stomp', host: undefined, port, mayMove },
      ],
    });

  expect((await start(true)).logs).toContainEqual(expect.objectContaining({ level: 'warn', taken: port }));
  await expect(start(false)).rejects.toThrow(`The STOMP port ${port} is in use`);
});

test.each([
  ['leveret.stomp = true', false],
  ['leveret.stomp = true\nlisteners.tcp.default = 5673', true],
  ['stomp.listeners.tcp.1 = 61613\nlisteners.tcp.default = 5673', false],
])('with %j, it is %s that the port may move', async (conf, mayMove) => {
  const { options } = await loadConfiguration({ config: fileWith('rabbitmq.conf', conf) }, {});

  expect(options.listeners.at(-1)).toMatchObject({ protocol: 'stomp', mayMove });
});

const ON_LOOPBACK = 'listeners.tcp.default = 127.0.0.1:5672';
const ONLY_TLS = `listeners.tcp = none\nlisteners.ssl.1 = 5671\n${certificatesAt('ssl_options')}`;

test.each([
  ['everywhere', '', ['0.0.0.0', '0.0.0.0'], []],
  ['on loopback', ON_LOOPBACK, ['127.0.0.1', '127.0.0.1'], []],
  ['only over TLS', ONLY_TLS, [], ['STOMP has no port', 'Web STOMP has no port']],
  [
    'on loopback, and a port is set',
    `${ON_LOOPBACK}\nstomp.listeners.tcp.1 = 61613`,
    ['0.0.0.0', '127.0.0.1'],
    ['STOMP on 0.0.0.0:61613 is more open'],
  ],
  [
    'only over TLS, and an address is set',
    `${ONLY_TLS}\nweb_stomp.tcp.ip = 127.0.0.1`,
    ['127.0.0.1'],
    ['STOMP has no port'],
  ],
])('only a port that the user has set is more open than AMQP, which listens %s', async (_, conf, hosts, warnings) => {
  const config = fileWith('rabbitmq.conf', `leveret.default_host = 0.0.0.0\nleveret.web_stomp = true\n${conf}`);

  const { options, notes } = await loadConfiguration({ config }, {});

  expect(options.listeners.filter(({ protocol }) => /stomp/.test(protocol)).map(({ host }) => host)).toEqual(hosts);
  expect(notes.filter((note) => /STOMP/.test(note))).toEqual(warnings.map((text) => expect.stringContaining(text)));
});

test("a test broker serves a configuration's protocols on free ports, and no adapter is loaded without one", async () => {
  const broker = await startTestBroker({
    config: fileWith('rabbitmq.conf', 'web_stomp.tcp.port = 1\nweb_stomp.ws_path = /stomp'),
  });
  onTestFinished(() => broker.close());

  expect(broker).toMatchObject({ stompUrl: `stomp://guest:guest@127.0.0.1:${broker.stompPort}`, mqttUrl: undefined });
  expect(broker.webStompUrl).toMatch(/^ws:\/\/127.0.0.1:\d{4,}\/stomp$/);
  expect((await stage()).listeners.adapters.size).toBe(0);
});

test('over WebSocket each frame is one text message, and other sites and paths are refused', async () => {
  const broker = await configuredStage('leveret.web_stomp = true');
  const url = broker.listeners.urlOf('web-stomp');
  const socket = overWebSocket(url, { origin: 'http://localhost:3000' });
  const messages: string[] = [];
  socket.on('message', (data, isBinary) => messages.push(isBinary ? 'binary' : String(data).split('\n')[0]));
  await once(socket, 'open');

  const frames = [
    frameOf('CONNECT'),
    frameOf('SUBSCRIBE', { destination: 'q', receipt: 1 }),
    frameOf('SEND', { destination: 'q' }, 'é'.repeat(20_000)),
  ];
  socket.send(Buffer.concat(frames).toString());

  await expect.poll(() => messages).toEqual(['CONNECTED', 'RECEIPT', 'MESSAGE']);
  expect([socket.protocol, (await broker.api('GET', '/connections'))[0].protocol]).toEqual([
    'v12.stomp',
    'Web STOMP 1.0',
  ]);
  await expect(once(overWebSocket(url, { origin: 'https://evil.example' }), 'open')).rejects.toThrow('403');
  await expect(once(overWebSocket(`${url}/other`), 'open')).rejects.toThrow('404');
});

test('a WebSocket client whose socket is reset gives its messages back', async () => {
  const broker = await configuredStage('leveret.web_stomp = true');
  const next = await broker.client();
  await next.assertQueue('jobs');
  await next.send('jobs', 'held');
  const socket = overWebSocket(broker.listeners.urlOf('web-stomp'));
  const [[response]] = await Promise.all([once(socket, 'upgrade'), once(socket, 'open')]);
  socket.send(
    Buffer.concat([frameOf('CONNECT'), frameOf('SUBSCRIBE', { destination: '/amq/queue/jobs', ack: 'client' })]),
  );
  await expect.poll(() => next.depth('jobs'), { interval: 2, timeout: 10_000 }).toBe(0);

  response.socket.resetAndDestroy();

  await expect.poll(() => next.depth('jobs'), { interval: 2, timeout: 10_000 }).toBe(1);
});

test("behind a proxy there is no anonymous login, and the request's own login can be used", async () => {
  const broker = await configuredStage('web_stomp.use_http_auth = true');
  await broker.addUser('ann');
  const connect = (more: object) => {
    const socket = overWebSocket(broker.listeners.urlOf('web-stomp'), {
      headers: { 'x-forwarded-for': '10.0.0.1' },
      ...more,
    });
    return new StompClient(createWebSocketStream(socket)).connect();
  };

  await expect(connect({})).rejects.toThrow("Access refused for user 'guest'");
  await connect({ auth: `ann:${PASSWORD}` });
});

test('STOMP runs over TLS, and over WebSocket with TLS', async () => {
  const broker =
    await configuredStage(`stomp.listeners.tcp = none\nstomp.listeners.ssl.1 = 61614\n${certificatesAt('ssl_options')}
    web_stomp.tcp.listener = none\nweb_stomp.ssl.port = 15673\n${certificatesAt('web_stomp.ssl')}`);
  const { port } = new URL(broker.listeners.urlOf('stomp'));

  await new StompClient(connectTls({ host: '127.0.0.1', port: Number(port), ...CA })).connect();
  await new StompClient(createWebSocketStream(overWebSocket(broker.listeners.urlOf('web-stomp'), CA))).connect();

  expect(await broker.api('GET', '/connections')).toMatchObject([{ ssl: true }, { ssl: true }]);
  expect((await broker.api('GET', '/overview')).listeners.map(({ protocol }) => protocol)).toEqual([
    'amqp',
    'http',
    'stomp/ssl',
    'https/web-stomp',
  ]);
});

test.each([true, false])('with stomp.ssl_cert_login = %s, only a trusted certificate is a login', async (isOn) => {
  const broker = await configuredStage(`stomp.listeners.tcp = none\nstomp.listeners.ssl.1 = 61614
    stomp.ssl_cert_login = ${isOn}\nstomp.default_user = none\nssl_cert_login_from = common_name
    ${certificatesAt('ssl_options')}\nssl_options.cacertfile = ${pathOf('ca')}
    ssl_options.verify = verify_peer\nssl_options.fail_if_no_peer_cert = false`);
  await broker.addUser('hare');
  const port = Number(new URL(broker.listeners.urlOf('stomp')).port);
  const connect = (shown: object, headers = {}) =>
    new StompClient(connectTls({ host: '127.0.0.1', port, ...CA, ...shown })).connect(headers);

  await connect(showing('hare')).catch(() => {});

  await expect(connect({})).rejects.toThrow('Missing login');
  await expect(connect(showing('forged'))).rejects.toThrow();
  await expect(connect(showing('hare'), { login: 'guest' })).rejects.toThrow('Access refused');
  expect(await broker.api('GET', '/connections')).toMatchObject(
    isOn ? [{ user: 'hare', auth_mechanism: 'EXTERNAL' }] : [],
  );
});

test("of a run of a WebSocket's pings, the last is answered, and not each", async () => {
  const broker = await configuredStage('leveret.web_stomp = true');
  const socket = overWebSocket(broker.listeners.urlOf('web-stomp'));
  const pongs: string[] = [];
  socket.on('pong', (data) => pongs.push(String(data)));
  await once(socket, 'open');

  for (let ping = 1; ping <= 100; ping++) socket.ping(ping);

  await expect.poll(() => pongs.at(-1)).toBe('100');
  expect(pongs.length).toBeLessThan(100);
});
