// npm run compat -- docker: checks the Dockerfile's steps and their result, without Docker. It listens only on
// loopback.
import { deepStrictEqual as equal, match, ok } from 'node:assert';
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Command, Program, run } from '../program.ts';
import { onExit } from '../rabbitmq.ts';
import { check, type Outcome, report } from '../report.ts';
import { inScratchDir } from '../target.ts';
import { type Image, layOut } from './image.ts';

const ON_LOOPBACK = { LEVERET_HOST: '127.0.0.1', LEVERET_PORT: '0', LEVERET_HTTP_PORT: '0', LEVERET_METRICS_PORT: '0' };

async function outputOf({ env }: Image, command: Command, more: NodeJS.ProcessEnv = {}): Promise<string> {
  const ending = await run(command, { env: { ...env, ...more } });
  if (!ending.ok) throw new Error(ending.transcript);
  return ending.stdout.trim();
}

async function* settings(image: Image, root: string): AsyncGenerator<Outcome> {
  /** The output of `leveret config`, by key. The summary lines are under `Listeners` and `Data`. */
  const resolved = async (more?: NodeJS.ProcessEnv): Promise<Record<string, string>> => {
    const lines = (await outputOf(image, ['leveret', 'config'], more)).matchAll(
      /^(?:# )?(\S+?)(?::| =) (.*?)(?: +# .*)?$/gm,
    );
    return Object.fromEntries([...lines].map(([, key, value]) => [key, value]));
  };
  const plain = await resolved();
  yield check("it listens on all interfaces, on RabbitMQ's ports", () => {
    equal(plain.Listeners, 'amqp on 0.0.0.0 port 5672, http on 0.0.0.0 port 15672, metrics on 0.0.0.0 port 15692');
  });
  yield check('guest may log in from private networks, and not from others', () => {
    equal(plain['loopback_users.guest'], 'private');
  });
  yield check('it stores within mnesia/ in the volume', () => {
    equal([image.volume, plain.Data], [join(root, 'var/lib/rabbitmq'), join(image.volume, 'mnesia/leveret')]);
  });
  for (const name of ['RABBITMQ_MNESIA_BASE', 'RABBITMQ_MNESIA_DIR']) {
    yield check(`${name} moves the data`, async () => {
      equal((await resolved({ [name]: join(root, 'data') })).Data, join(root, 'data/leveret'));
    });
  }
  yield check('MNESIA_BASE in rabbitmq-env.conf moves the data', async () => {
    writeFileSync(join(root, 'env.conf'), `MNESIA_BASE=${root}/data\n`);
    equal((await resolved({ RABBITMQ_CONF_ENV_FILE: join(root, 'env.conf') })).Data, join(root, 'data/leveret'));
  });
  yield check('RABBITMQ_DEFAULT_USER names the first user', async () => {
    equal((await resolved({ RABBITMQ_DEFAULT_USER: 'ann' })).default_user, 'ann');
  });

  writeFileSync(join(root, 'etc/rabbitmq/rabbitmq.conf'), 'loopback_users.guest = true\nheartbeat = 5\n');
  writeFileSync(join(root, 'etc/rabbitmq/conf.d/20-mine.conf'), 'heartbeat = 7\n');
  yield check("/etc/rabbitmq is read unasked, conf.d/ last, and both over the image's defaults", async () => {
    const configured = await resolved();
    equal([configured['loopback_users.guest'], configured.heartbeat], ['true', '7']);
  });
  yield check('rabbitmq-plugins works with no broker, as in a derived Dockerfile', () =>
    outputOf(image, ['rabbitmq-plugins', 'enable', '--offline', 'rabbitmq_management']),
  );
}

/** A script stands in for the server, because the user rabbitmq may be unable to read this checkout. */
async function* entryPoint(root: string): AsyncGenerator<Outcome> {
  const image = await layOut(root);
  rmSync(join(image.volume, 'mnesia'), { recursive: true });
  mkdirSync(join(image.volume, 'mnesia'), { mode: 0o755 });
  const script = '#!/bin/sh\ntouch "$LEVERET_DEFAULT_MNESIA_BASE/written" && id -u\n';
  writeFileSync(join(root, 'usr/local/bin/rabbitmq-stand-in'), script, { mode: 0o755 });
  const uid = String(process.getuid?.());
  const title = uid === '0' ? 'started as root, it runs as 999 and can write to a mount of root' : 'it keeps its user';
  yield check(title, async () => {
    equal(await outputOf(image, [...image.entryPoint, 'rabbitmq-stand-in']), uid === '0' ? '999' : uid);
  });
  yield check('any other command keeps its user', async () => {
    equal(await outputOf(image, [...image.entryPoint, 'id', '-u']), uid);
  });
  yield check('there is a user rabbitmq', () => match(readFileSync(join(root, 'etc/passwd'), 'utf8'), /^rabbitmq:x:/m));
}

async function* whileRunning(image: Image, work: (url: string) => AsyncIterable<Outcome>): AsyncGenerator<Outcome> {
  const server = new Program(image.command, { env: { ...image.env, ...ON_LOOPBACK } });
  const forgetExit = onExit(() => void server.stop('SIGKILL'));
  try {
    const [, url = ''] = await server.waitForOutput(/Server startup complete;.*"url":"(amqp:[^"]+)"/s);
    yield* work(url);
  } finally {
    await server.stop('SIGTERM');
    forgetExit();
  }
  const ending = await server.ended;
  yield check('SIGTERM stops it cleanly', () => ok(ending.ok, ending.transcript));
}

async function* running(image: Image, root: string): AsyncGenerator<Outcome> {
  const theirs = join(image.volume, 'mnesia');
  writeFileSync(join(theirs, 'nodes_running'), "RabbitMQ's");
  const definitions = join(root, 'definitions.json');
  writeFileSync(definitions, JSON.stringify({ queues: [{ vhost: '/', name: 'jobs', durable: true }] }));

  // Where the image's first release kept its store.
  const earlier = { ...image, env: { ...image.env, LEVERET_DATA_DIR: join(image.volume, 'leveret') } };
  yield* whileRunning(earlier, async function* (url) {
    yield check(`${image.command} starts, and the health check passes`, () => outputOf(image, image.healthCheck));
    yield check('rabbitmqctl needs no password, and a client can publish', async () => {
      await outputOf(image, ['rabbitmqctl', 'import_definitions', definitions]);
      await outputOf(image, ['leveret', 'publish', '--url', url, 'jobs', 'kept']);
    });
  });
  yield check('the health check fails once it has stopped', async () => {
    equal((await run(image.healthCheck, { env: image.env })).code, 69);
  });
  yield* whileRunning(image, async function* (url) {
    yield check('the message is there after a restart that moves the store into mnesia/', async () => {
      equal(await outputOf(image, ['leveret', 'consume', '--url', url, 'jobs', '-n', '1']), 'kept');
    });
  });
  yield check("RabbitMQ's data in the volume is untouched", () => {
    equal([readdirSync(image.volume), readdirSync(theirs).sort()], [['mnesia'], ['leveret', 'nodes_running']]);
    equal(readFileSync(join(theirs, 'nodes_running'), 'utf8'), "RabbitMQ's");
  });
}

await report(
  inScratchDir(async function* (root) {
    const image = await layOut(root);
    yield* settings(image, root);
    yield* running(image, root);
    chmodSync(root, 0o755);
    yield* entryPoint(join(root, 'entered'));
    yield check('the build argument RABBITMQ_VERSION sets the version', async () => {
      const older = await layOut(join(root, 'older'), { RABBITMQ_VERSION: '3.13' });
      const versions = await Promise.all([image, older].map((built) => outputOf(built, ['rabbitmqctl', 'version'])));
      equal(versions, ['4.2.5', '3.13.7']);
    });
  }),
);
