import type { Message } from 'amqplib';
import { describe, expect, test } from 'vitest';
import { numbered, scratchFolder, textOf } from '../../support/stage.ts';
import { QUORUM, STREAM, twoBrokers } from './support.ts';

const seen = ({ fields: { exchange, routingKey }, properties, content }: Message) => {
  return { exchange, routingKey, properties, content };
};

async function readStream(client, name: string, count: number): Promise<Message[]> {
  const messages: Message[] = [];
  await client.prefetch(count + 1);
  await client.consume(name, (message) => messages.push(message), { arguments: { 'x-stream-offset': 'first' } });
  await expect.poll(() => messages.length).toBe(count);
  return messages;
}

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
      numbered(7).map((text) => text.repeat(1_500_000)),
    );

    expect((await run()).code).toBe(0);
    expect((await to.drain('big')).map(({ content }) => content.toString('utf8', 0, 1))).toEqual(numbered(7));
  });

  test.each([undefined, true] as const)('an auto-delete queue stays at the source (copy: %s)', async (copy) => {
    const { from, to, run, fill } = await twoBrokers();
    await fill('brief', {}, numbered(3), { autoDelete: true });

    expect((await run({ copy })).code).toBe(0);
    expect(await to.drainTexts('brief')).toEqual(numbered(3));
    expect(await from.drainTexts('brief')).toEqual(copy ? numbered(3) : []);
  });
});

describe('after an interruption', () => {
  const points = [1, 2, 3, 4].flatMap((step) => ['before', 'after'].map((when) => [when, step] as const));

  test.each(points)('%s checkpoint %i, messages that are all alike arrive once', async (when, step) => {
    const { from, to, run, interrupt, fill } = await twoBrokers();
    await fill('jobs', QUORUM, Array(1100).fill('same'));

    await expect(interrupt(step, when)).rejects.toThrow('interrupted');
    expect((await run()).code).toBe(0);

    expect([await from.depth('jobs'), await to.depth('jobs')]).toEqual([0, 1100]);
  });

  test('a crash of Leveret loses no transient message that it confirmed, and doubles none', async () => {
    const { target, from, run, interrupt } = await twoBrokers({ dataDir: scratchFolder() });
    await from.assertQueue('jobs');
    await from.send('jobs', numbered(1100), {});
    await expect(interrupt(4, 'after')).rejects.toThrow('interrupted');
    await target.crash();

    expect((await run()).code).toBe(0);
    expect((await (await target.client()).receive('jobs', 1100)).map(textOf)).toEqual(numbered(1100));
    expect((await target.api('GET', '/queues/%2F/jobs')).messages_ready).toBe(0);
  });

  test('if the source has changed, distinct messages are known by their content', async () => {
    const { from, to, run, interrupt, fill } = await twoBrokers();
    await fill('jobs', {}, numbered(5));
    await expect(interrupt(2, 'after')).rejects.toThrow('interrupted');
    await from.send('jobs', ['0', '5']);

    expect((await run()).code).toBe(0);
    expect(await to.drainTexts('jobs')).toEqual([...numbered(5), '0', '5']);
  });

  test('if the source has changed and the messages are alike, they are brought again, and the report says so', async () => {
    const { from, to, run, interrupt, fill } = await twoBrokers();
    await fill('jobs', {}, ['same', 'same']);
    await expect(interrupt(2, 'after')).rejects.toThrow('interrupted');
    await from.send('jobs', 'same');

    expect(await run()).toMatchObject({
      code: 2,
      output: expect.stringContaining('up to 2 messages may be in Leveret twice'),
    });
    expect(await to.depth('jobs')).toBe(5);
  });

  test('a stored batch is recognised even if a quorum queue has put it behind other returned messages', async () => {
    const { to, run, interrupt, fill } = await twoBrokers();
    await fill('jobs', QUORUM, numbered(2100));
    await run({ copy: true });
    await to.deleteQueue('jobs');
    await expect(interrupt(2, 'after')).rejects.toThrow('interrupted');

    expect((await run()).code).toBe(0);
    expect(await to.depth('jobs')).toBe(2100);
    expect(new Set((await to.receive('jobs', 2100)).map(textOf)).size).toBe(2100);
  });

  test('a batch whose acknowledgement is lost with the connection arrives once', async () => {
    const { source, from, to, run, runWith, fill } = await twoBrokers();
    await fill('jobs', {}, numbered(5));
    const cutAtBatch = async (send, count: number) => {
      const connections = count === 2 ? await source.api('GET', '/connections') : [];
      for (const { name } of connections.filter((one) => one.user_provided_name?.startsWith('leveret migrate')))
        await source.api('DELETE', `/connections/${encodeURIComponent(name)}`);
      return send();
    };
    await expect(runWith(cutAtBatch)).rejects.toThrow('CONNECTION_FORCED');

    expect((await run()).code).toBe(0);
    expect([await from.depth('jobs'), await to.drainTexts('jobs')]).toEqual([0, numbered(5)]);
  });

  test('a request that comes twice stores its messages once', async () => {
    const { to, runWith, fill } = await twoBrokers();
    await fill('jobs', {}, numbered(3));

    await runWith(async (send) => {
      const answer = await send();
      expect(await send()).toMatchObject({ status: 400, body: expect.stringContaining('another import has changed') });
      return answer;
    });

    expect(await to.drainTexts('jobs')).toEqual(numbered(3));
  });

  test.each([
    ['classic', {}],
    ['quorum', QUORUM],
  ])('a copy of a %s queue goes on, and the source is whole', async (_, given) => {
    const { from, to, run, interrupt, fill } = await twoBrokers();
    await fill('jobs', given, numbered(2100));
    await expect(interrupt(3, 'after', true)).rejects.toThrow('interrupted');

    expect((await run({ copy: true })).code).toBe(0);
    for (const client of [from, to]) {
      expect(await client.depth('jobs')).toBe(2100);
      expect((await client.receive('jobs', 2100)).map(textOf)).toEqual(numbered(2100));
    }
  });

  test('a stream goes on at its offset', async () => {
    const { to, run, interrupt, fill } = await twoBrokers();
    await fill('log', STREAM, numbered(1100));
    await expect(interrupt(1, 'after')).rejects.toThrow('interrupted');

    expect((await run()).code).toBe(0);
    expect((await readStream(to, 'log', 1100)).map(textOf)).toEqual(numbered(1100));
  });
});

describe('what is not brought is reported', () => {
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

    expect((await run({ copy: true })).output).toContain('its delivery limit is 0');
    await to.deleteQueue('few');
    expect((await run({ copy: true })).output).toContain('near the delivery limit of 2');

    expect([await from.depth('none'), await from.depth('few')]).toEqual([1, 3]);
  });

  test('a copy is not mixed with a move, nor with a copy of other messages, until its queue is deleted', async () => {
    const { from, to, run, fill } = await twoBrokers();
    await fill('jobs', {}, ['a']);
    await run({ copy: true });
    await from.purgeQueue('jobs');
    await from.send('jobs', ['b', 'c']);

    expect((await run({ copy: true })).output).toContain('it has changed at the source');
    expect((await run()).output).toContain('it holds an earlier copy');
    await to.deleteQueue('jobs');
    expect((await run()).code).toBe(0);
    expect(await to.drainTexts('jobs')).toEqual(['b', 'c']);
  });
});
