import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { silentLogger } from '../../../src/runtime/logger.ts';
import { startTestBroker } from '../../../src/server/testing/index.ts';
import { kit } from '../../support/kit.ts';
import { clientFor, scratchFolder } from '../../support/stage.ts';

function confFile(text: string, folder = scratchFolder()) {
  writeFileSync(join(folder, 'rabbitmq.conf'), text);
  return join(folder, 'rabbitmq.conf');
}

test("production's settings hold, and its listeners and paths are left out", async () => {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'conf.d'));
  writeFileSync(join(folder, 'conf.d', 'limits.conf'), 'max_message_size = 10');
  const config = confFile(
    `listeners.tcp = none
    listeners.ssl.default = 5671
    ssl_options.certfile = ${folder}/absent.pem
    ssl_options.password = $(<${folder}/absent)
    management.tcp.port = $(LEVERET_TEST_UNSET)
    log.file = ${folder}/absent/rabbit.log
    load_definitions = ${folder}/absent.json
    leveret.data_dir = ${folder}/absent
    vm_memory_high_watermark.absolute = 1
    default_queue_type = quorum`,
    folder,
  );

  const { broker, client } = await kit({ config, definitions: {} });

  await client.assertQueue('jobs');
  await client.send('jobs', ['one', 'two']);
  await expect(client.assertQueue('jobs', { arguments: { 'x-queue-type': 'classic' } })).rejects.toThrow('quorum');
  await expect(broker.publish('', 'jobs', 'x'.repeat(11))).rejects.toThrow('larger than');
  expect([broker.httpUrl, broker.warnings()]).toEqual([undefined, []]);
});

test("the url and the kit use the default user and vhost, with that user's permissions, also after a reset", async () => {
  vi.stubEnv('LEVERET_TEST_PASSWORD', 'p@ss%41/word');
  vi.stubEnv('RABBITMQ_DEFAULT_USER', 'intruder');
  onTestFinished(() => void vi.unstubAllEnvs());
  const config = confFile(`default_user = shop
    default_pass = $(LEVERET_TEST_PASSWORD)
    default_vhost = shop/eu
    default_permissions.configure = ^jobs$
    default_permissions.write = .*
    default_permissions.read = .*`);
  const { broker } = await kit({ config });

  await broker.reset();

  const client = await clientFor(broker.url);
  await client.assertQueue('jobs');
  await client.send('jobs', 'x');
  expect([await broker.waitForMessage('jobs'), ...(await broker.peek('jobs'))]).toMatchObject([
    { text: 'x' },
    { text: 'x' },
  ]);
  await expect(client.assertQueue('other')).rejects.toThrow("refused for user 'shop'");
  await expect(clientFor(`amqp://guest:guest@127.0.0.1:${broker.port}`)).rejects.toThrow('403');
});

test.each([
  ['auth_backends.1 = ldap', {}, 'will not start with less protection'],
  ['default_pass = $(<absent)', {}, 'cannot be taken from its file'],
  ['heartbeet = 5', {}, "rabbitmq.conf:1: there is no setting heartbeet. Did you mean 'heartbeat'?"],
  // The address is reserved for documentation, and the start is refused before anything listens.
  ['ssl_options.verify = verify_peer', { host: '192.0.2.1' }, 'so it must stay on loopback'],
  ['listeners.tcp.local = 127.0.0.1:5672', { host: '192.0.2.1' }, 'so it must stay on loopback'],
])('%s stops the start, with %j', async (text, options, reason) => {
  await expect(startTestBroker({ config: confFile(text), ...options })).rejects.toThrow(reason);
});

test('a missing file stops the start', async () => {
  await expect(startTestBroker({ config: join(scratchFolder(), 'absent.conf') })).rejects.toThrow('absent.conf');
});

test('definitions that only the file names are warned of', async () => {
  const { broker } = await kit({ config: confFile('load_definitions = absent.json'), logger: silentLogger });

  expect(broker.warnings()).toEqual([
    { topic: 'config', message: expect.stringContaining("Give the option 'definitions'") },
  ]);
});
