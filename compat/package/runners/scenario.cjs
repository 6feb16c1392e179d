// The scenario that is run under each test runner.
const assert = require('node:assert');
const { mkdtempSync } = require('node:fs');
const { connect } = require('amqplib');

const expiring = { 'x-message-ttl': 60_000, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'lapsed' };
const definitions = { queues: [{ name: 'jobs', arguments: expiring }, { name: 'lapsed' }] };

/** With `overSocket`, the scenario also uses amqplib, which needs real timers. */
exports.play = async ({ startBroker, startTestBroker }, overSocket) => {
  const kit = await startTestBroker({ clock: 'manual', definitions, httpPort: 0 });
  if (overSocket) {
    const connection = await connect(kit.url);
    (await connection.createChannel()).sendToQueue('jobs', Buffer.from('hello'), { persistent: true });
    await kit.waitForMessage('jobs');
    await connection.close();
    const login = { headers: { authorization: `Basic ${btoa('guest:guest')}` } };
    assert.equal((await (await fetch(`${kit.httpUrl}/api/queues/%2F/jobs`, login)).json()).messages, 1);
  } else {
    await kit.publish('', 'jobs', 'hello');
  }
  await kit.restart();
  await kit.clock.advance(60_000);
  assert.equal((await kit.waitForMessage('lapsed')).text, 'hello');
  await assert.rejects(kit.waitForMessage('lapsed', { timeoutMs: 5 }), /No message reached/);
  // Under Jest, Node's own errors come from another realm.
  await assert.rejects(startTestBroker({ port: kit.port }), { code: 'EADDRINUSE' });
  await kit.reset();
  await kit.close();

  const broker = await startBroker({ port: 0, definitions, dataDir: mkdtempSync('data-') });
  await broker.publish('', 'jobs', 'stored', { expiration: '5' });
  for await (const message of broker.consume('lapsed')) {
    assert.equal(message.text, 'stored');
    break;
  }
  await broker.close();
};
