// Does the consumer come back after the network fails, and after the broker restarts?
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';
import { startTestBroker } from 'leveret/testing';

/** The code under test: it answers each ping, and connects again whenever it is cut off. */
async function answerPings(url, signal) {
  while (!signal.aborted) {
    try {
      const connection = await connect(url);
      const closed = new Promise((resolve) => connection.on('error', () => {}).on('close', resolve));
      const channel = await connection.createChannel();
      await channel.consume('pings', (ping) => {
        channel.sendToQueue('pongs', ping.content);
        channel.ack(ping);
      });
      await closed;
    } catch {
      await sleep(10);
    }
  }
}

const MISHAPS = {
  'a dropped connection': (broker) => broker.faults.dropConnections(),
  'a restart': (broker) => broker.restart(),
};

for (const [name, mishap] of Object.entries(MISHAPS)) {
  test(`the consumer outlives ${name}`, async (t) => {
    const broker = await startTestBroker({ definitions: { queues: [{ name: 'pings' }, { name: 'pongs' }] } });
    const running = new AbortController();
    const service = answerPings(broker.url, running.signal);
    t.after(() => Promise.all([running.abort(), broker.close(), service]));
    await broker.publish('', 'pings', 'before');
    await broker.waitForMessage('pongs');

    await mishap(broker);
    await broker.publish('', 'pings', 'after');

    assert.ok(await broker.waitForMessage('pongs', { match: ({ text }) => text === 'after' }));
  });
}
