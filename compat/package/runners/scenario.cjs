// The scenario that is run under each test runner.
const assert = require('node:assert');
const { mkdtempSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { connect } = require('amqplib');

const expiring = { 'x-message-ttl': 60_000, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'lapsed' };
const definitions = { queues: [{ name: 'jobs', arguments: expiring }, { name: 'lapsed' }] };

/** With `overSocket`, the scenario also uses amqplib, which needs real timers. */
exports.play = async ({ startBroker, startTestBroker }, overSocket) => {
  const folder = mkdtempSync('scenario-');
  const [definitionsFile, config] = [join(folder, 'definitions.json'), join(folder, 'rabbitmq.conf')];
  writeFileSync(config, 'listeners.tcp.default = 5672\nmax_message_size = 100');
  writeFileSync(definitionsFile, JSON.stringify(definitions));
  // These options load modules on demand, and the brokers ask for them at the same moment.
  const [kit, other] = await Promise.all([
    startTestBroker({ clock: 'manual', definitions, httpPort: 0 }),
    startTestBroker({ definitions: definitionsFile, httpPort: 0, config }),
  ]);
  await other.publish('', 'lapsed', 'for the other broker');
  assert.equal((await other.waitForMessage('lapsed')).text, 'for the other broker');
  await assert.rejects(other.publish('', 'lapsed', 'x'.repeat(101)), { code: 406 });
  await other.close();

  if (overSocket) {
    const connection = await connect(kit.url);
    (await connection.createChannel()).sendToQueue('jobs', Buffer.from('hello'), { persistent: true });
    await kit.waitForMessage('jobs');
    await (await connection.createChannel()).consume('jobs', () => {});
    await kit.waitForConsumer('jobs');
    await connection.close();
    assert.equal((await kit.waitForSettlement('jobs')).outcome, 'requeued');
    const login = { headers: { authorization: `Basic ${btoa('guest:guest')}` } };
    assert.equal((await (await fetch(`${kit.httpUrl}/api/queues/%2F/jobs`, login)).json()).messages, 1);
  } else {
    await kit.publish('', 'jobs', 'hello');
  }
  await kit.restart();
  await kit.stop();
  await kit.start();
  await kit.faults.crash();
  const deadLetters = kit.capture('', 'lapsed');
  await kit.clock.advance(60_000);
  assert.equal((await kit.waitForMessage('lapsed')).text, 'hello');
  assert.equal((await deadLetters.waitForMessage()).text, 'hello');
  await kit.waitForIdle();
  await kit.clearMessages();
  await assert.rejects(kit.waitForMessage('lapsed', { timeoutMs: 5 }), /No message reached/);
  // Under Jest, Node's own errors come from another realm.
  await assert.rejects(startTestBroker({ port: kit.port }), { code: 'EADDRINUSE' });
  await kit.reset();
  await kit.close();

  const broker = await startBroker({ port: 0, definitions, dataDir: join(folder, 'data') });
  await broker.publish('', 'jobs', 'stored', { expiration: '5' });
  for await (const message of broker.consume('lapsed')) {
    assert.equal(message.text, 'stored');
    break;
  }
  await broker.close();
};
