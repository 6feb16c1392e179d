import type { Message } from 'amqplib';
import { describe, expect, test } from 'vitest';
import { numbered, scratchFolder, textOf } from '../../support/stage.ts';
import { QUORUM, readStream, STREAM, twoBrokers } from './support.ts';

const seen = ({ fields: { exchange, routingKey }, properties, content }: Message) => {
  return { exchange, routingKey, properties, content };
};

describe('what arrives', () => {
  test('a message keeps its exchange, key, properties and body, and is not routed again', async () => {
    const { source, from, to, run } = await twoBrokers();
    await source.addUser('alice');
    for (const [queue, given] of Object.entries({ classic: {}, quorum: QUORUM, copied: {}, witness: {} })) {
      await from.assertQueue(queue, { arguments: given });
      await from.bindQueue(queue, 'amq.direct', queue === 'copied' ? 'cc' : 'key');
    }
    const alice = await source.logIn('alice');
    const options = { CC: ['cc'], userId: 'alice', expiration: '60000', headers: { z: [1, 'a'], a: Buffer.of(255) } };
    alice.publish('amq.direct', 'key', Buffer.of(0, 255, 10), options);
    await alice.waitForConfirms();
    const original = seen(await from.take('witness'));
    from.nack(await from.take('quorum'));
    from.ackAll();
    await from.depth('quorum');

    const { code, output } = await run();

    expect(output).toContain('/ quorum quorum 1 0 1 0 1');
    expect(code).toBe(0);
    for (const queue of ['classic', 'quorum', 'copied']) {
      expect((await to.drain(queue)).map(seen), queue).toEqual([original]);
      expect(await from.depth(queue)).toBe(0);
    }
  });

  test("a later run brings only a stream's new messages", async () => {
    const { from, to, run, fill } = await twoBrokers();
    await fill('log', STREAM, numbered(3));
    await run();
    await from.send('log', numbered(2, 3));

    expect(await run()).toMatchObject({ code: 0, output: expect.stringContaining('/ log stream 5 3 2 5 5') });
    expect((await readStream(to, 'log', 5)).map(textOf)).toEqual(numbered(5));
  });

  test('a stream keeps its offsets after retention has dropped its start, also through a crash', async () => {
    const { source, target, from, run, fill } = await twoBrokers({ dataDir: scratchFolder() });
    await fill('log', { ...STREAM, 'x-max-age': '1h' }, numbered(3));
    await source.advance(2 * 3_600_000);
    await from.send('log', numbered(2, 3));
    await expect.poll(() => from.depth('log')).toBe(2);

    expect((await run()).code).toBe(0);
    await target.crash();

    const to = await target.client();
    await to.send('log', '5');
    const offsets = (await readStream(to, 'log', 3)).map(({ properties }) => properties.headers?.['x-stream-offset']);
    expect([offsets, await to.depth('log')]).toEqual([[3, 4, 5], 3]);
  });

  test('offsets that hold no message at the source hold none in Leveret', async () => {
    const { source, target, run, fill } = await twoBrokers({ dataDir: scratchFolder() });
    await fill('log', STREAM, ['a']);
    await source.api('POST', '/import/%2F?queue=log&offset=5', { payload: 'b' });

    expect((await run()).code).toBe(0);
    await target.crash();

    const messages = await readStream(await target.client(), 'log', 2);
    expect(messages.map(({ properties }) => properties.headers?.['x-stream-offset'])).toEqual([0, 5]);
    expect(target.logs.filter(({ level, cause }) => level === 'error' && cause !== 'power cut')).toEqual([]);
  });

  test('a stream that has messages in Leveret keeps them, and the report says how offsets differ', async () => {
    const { to, run, fill } = await twoBrokers();
    await fill('log', STREAM, ['old']);
    await to.assertQueue('log', { arguments: STREAM });
    await to.send('log', 'own');

    expect((await run()).output).toContain('its offsets there are higher by 1');
    expect((await readStream(to, 'log', 2)).map(textOf)).toEqual(['own', 'old']);
  });

  test('a dead letter can still be replayed', async () => {
    const { target, from, to, run, fill } = await twoBrokers();
    await from.assertQueue('dead');
    await fill('jobs', { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' }, ['job']);
    from.reject(await from.take('jobs'), false);
    await expect.poll(() => from.depth('dead')).toBe(1);
    await run();

    await target.api('POST', '/queues/%2F/dead/replay', {});
    expect(await to.drainTexts('jobs')).toEqual(['job']);
  });

  test('large messages come in several batches, in order', async () => {
    const { to, run, fill } = await twoBrokers();
    await fill(
      'big',
      {},
      numbered(3).map((text) => text.repeat(1_500_000)),
    );

    expect((await run()).code).toBe(0);
    expect((await to.drain('big')).map(({ content }) => content.toString('utf8', 0, 1))).toEqual(numbered(3));
  });

  test.each([undefined, true] as const)('an auto-delete queue stays at the source (copy: %s)', async (copy) => {
    const { from, to, run, fill } = await twoBrokers();
    await fill('brief', {}, numbered(3), { autoDelete: true });

    if (!copy) expect(await run()).toMatchObject({ code: 2, output: expect.stringContaining('--allow-loss') });
    expect((await run({ copy, allowLoss: true })).code).toBe(0);
    expect(await to.drainTexts('brief')).toEqual(numbered(3));
    expect(await from.drainTexts('brief')).toEqual(copy ? numbered(3) : []);
  });
});

describe('what is not brought is reported', () => {
  test('a second run at the same time is refused, and the first is not disturbed', async () => {
    const { to, runWith, fill } = await twoBrokers();
    await fill('jobs', {}, numbered(3));

    const { problems } = await runWith(async (send, count) => {
      if (count === 2) await expect(runWith((other) => other())).rejects.toThrow("another 'leveret migrate'");
      return send();
    });

    expect([problems, await to.drainTexts('jobs')]).toEqual([[], numbered(3)]);
  });

  test('a run that is overtaken by another stops, and takes nothing from the source', async () => {
    const { from, runWith, fill } = await twoBrokers();
    await fill('jobs', {}, ['a']);

    await expect(runWith((send) => send().then(send))).rejects.toThrow("another run is filling queue 'jobs'");
    expect(await from.depth('jobs')).toBe(1);
  });

  test.each([
    ['to', 'it was deleted in Leveret meanwhile'],
    ['from', 'cancelled'],
  ])('a queue that is declared anew midway (%s) is reported, and the next is brought', async (side, text) => {
    const brokers = await twoBrokers();
    await brokers.fill('first', {}, ['a']);
    await brokers.fill('second', {}, ['b']);

    const { problems } = await brokers.runWith(async (send, count) => {
      if (count === 2) await brokers[side].deleteQueue('first').then(() => brokers[side].assertQueue('first'));
      return send();
    });

    expect(problems).toMatchObject([{ text: expect.stringContaining(text) }]);
    expect(await brokers.to.drainTexts('second')).toEqual(['b']);
  });

  test('messages that expire while their queue waits for its turn, and a queue that is declared meanwhile', async () => {
    const { source, from, runWith, fill } = await twoBrokers();
    await fill('first', {}, []);
    await from.send('first', 'a', { expiration: '60000' });
    await fill('second', { 'x-message-ttl': 1000 }, ['a', 'b']);

    const { problems, notes } = await runWith(async (send) => {
      await Promise.all([source.advance(1001), from.assertQueue('third')]);
      return send();
    });

    expect(problems.map(({ subject, text }) => `${subject}: ${text}`)).toEqual([
      "queue 'second' in vhost '/': 2 messages expired at the source, or went to another consumer, before its turn came",
      "queue 'third' in vhost '/': it was declared at the source meanwhile. Run this again",
    ]);
    expect(notes.map(({ text }) => text)).toContainEqual(expect.stringContaining('a TTL of their own'));
  });

  test('a stream that was declared anew at the source', async () => {
    const { from, run, interrupt, fill } = await twoBrokers();
    await fill('log', STREAM, ['old']);
    await expect(interrupt(1, 'after')).rejects.toThrow('interrupted');
    await from.deleteQueue('log');
    await fill('log', STREAM, ['new', 'newer']);

    expect(await run()).toMatchObject({ code: 2, output: expect.stringContaining('another of its name') });
  });

  test('a length limit in Leveret stops the queue, and drops nothing', async () => {
    const { target, from, to, run, fill } = await twoBrokers();
    await fill('jobs', QUORUM, numbered(5));
    await target.api('PUT', '/policies/%2F/short', { pattern: 'jobs', definition: { 'max-length': 2 } });

    expect(await run()).toMatchObject({ code: 2, output: expect.stringContaining('is at its length limit') });
    expect((await run()).output).toContain('Leveret would refuse its next message');
    expect([await from.depth('jobs'), await to.depth('jobs')]).toEqual([3, 2]);

    await target.api('DELETE', '/policies/%2F/short');
    expect((await run()).code).toBe(0);
    expect(await to.drainTexts('jobs')).toEqual(numbered(5));
  });

  test('a message that is too large stays at the source, with those behind it', async () => {
    const { from, to, run, fill } = await twoBrokers({ settings: { maxBodyBytes: 5 } });
    await fill('jobs', {}, ['small', 'too large', 'small']);
    await fill('later', {}, ['small']);

    expect(await run()).toMatchObject({
      code: 2,
      output: expect.stringContaining('larger than configured max size 5'),
    });
    expect(await from.drainTexts('jobs')).toEqual(['too large', 'small']);
    expect([await to.depth('jobs'), await to.depth('later')]).toEqual([1, 1]);
  });

  test('messages that expire on either side on the way', async () => {
    const { source, target, runWith, fill } = await twoBrokers();
    await fill('jobs', { 'x-message-ttl': 1000 }, numbered(1003));

    const { problems } = await runWith(async (send, count) => {
      if (count === 3) for (const broker of [source, target]) await broker.advance(1001);
      return send();
    });

    expect(problems.map(({ text }) => text)).toEqual([
      '3 messages expired at the source, or went to another consumer',
      'Leveret holds 1000 messages fewer than it was brought: they expired, or were consumed or purged there',
    ]);
  });

  test("what a stream's retention drops in Leveret", async () => {
    const { target, run, fill } = await twoBrokers();
    await fill('log', STREAM, Array(300).fill('x'.repeat(4000)));
    await target.api('PUT', '/policies/%2F/short', { pattern: 'log', definition: { 'max-length-bytes': 1 } });

    expect(await run()).toMatchObject({ code: 2, output: expect.stringContaining('its retention has dropped them') });
  });

  test('messages that are published meanwhile', async () => {
    const { from, runWith, fill } = await twoBrokers();
    await fill('jobs', {}, ['first']);

    const { problems } = await runWith((send) => from.send('jobs', 'late').then(send));

    expect(problems).toMatchObject([{ text: expect.stringContaining('Stop its publishers') }]);
  });

  test('queues that are exclusive, consumed, or have unacknowledged messages are not touched', async () => {
    const { from, to, run, fill } = await twoBrokers();
    await fill('own', {}, ['a'], { exclusive: true });
    await fill('consumed', { 'x-single-active-consumer': true }, ['a', 'b']);
    await fill('held', {}, ['a', 'b']);
    await from.prefetch(1);
    await from.consume('consumed', () => {});
    await from.take('held');

    const { code, output } = await run();

    expect(code).toBe(2);
    expect(output).toMatch(/'own' in vhost '\/': it is exclusive .* its 1 message at the source/);
    expect(output).toMatch(/'consumed' .* \(consumers: 1, unacknowledged messages: 1\)/);
    expect(output).toMatch(/'held' .* \(consumers: 0, unacknowledged messages: 1\)/);
    expect([await to.depth('consumed'), await to.depth('held')]).toEqual([0, 0]);
  });

  test("copies do not use up a quorum queue's delivery limit", async () => {
    const { from, to, run, fill } = await twoBrokers();
    await fill('none', { ...QUORUM, 'x-delivery-limit': 0 }, ['a']);
    await fill('few', { ...QUORUM, 'x-delivery-limit': 2 }, numbered(3));

    expect((await run({ copy: true, allowLoss: true })).output).toContain('its delivery limit is 0');
    await to.deleteQueue('few');
    expect((await run({ copy: true, allowLoss: true })).output).toContain('near the delivery limit of 2');

    expect([await from.depth('none'), await from.depth('few')]).toEqual([1, 3]);
  });

  test('a copy is not mixed with a move, nor with a copy of other messages, until its queue is deleted', async () => {
    const { from, to, run, fill } = await twoBrokers();
    await fill('jobs', {}, ['a']);
    await run({ copy: true });
    await from.purgeQueue('jobs');
    await from.send('jobs', 'b');
    expect((await run({ copy: true })).output).toContain('it has changed at the source');
    await from.send('jobs', 'c');

    expect((await run({ copy: true })).output).toContain('it has changed at the source');
    expect((await run()).output).toContain('it holds an earlier copy');
    await to.deleteQueue('jobs');
    expect((await run()).code).toBe(0);
    expect(await to.drainTexts('jobs')).toEqual(['b', 'c']);
  });
});
