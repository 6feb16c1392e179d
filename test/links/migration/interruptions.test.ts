import { describe, expect, test } from 'vitest';
import { numbered, scratchFolder, textOf } from '../../support/stage.ts';
import { QUORUM, readStream, STREAM, twoBrokers } from './support.ts';

describe('after an interruption', () => {
  test.each([
    ['taken', 'before', 2],
    ['stored', 'after', 2],
    ['acknowledged', 'before', 4],
    ['stored after another', 'after', 5],
  ])('of a batch that is %s, messages that are all alike arrive once', async (_, when, step) => {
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
    await expect(interrupt(5, 'after')).rejects.toThrow('interrupted');
    await target.crash();

    expect((await run()).code).toBe(0);
    expect((await (await target.client()).receive('jobs', 1100)).map(textOf)).toEqual(numbered(1100));
    expect((await target.api('GET', '/queues/%2F/jobs')).messages_ready).toBe(0);
  });

  test('if the source has changed, messages are known by their id and content', async () => {
    const { from, to, run, interrupt, fill } = await twoBrokers();
    await fill('jobs', {}, []);
    for (const text of numbered(5)) await from.send('jobs', text, { messageId: text });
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

  test('a redelivered message is not taken for a stored one that is only alike, even by a third run', async () => {
    const { from, to, run, interrupt, fill } = await twoBrokers();
    await fill('jobs', {}, ['pay']);
    await expect(interrupt(4, 'before')).rejects.toThrow('interrupted');
    await from.send('jobs', ['pay', 'other']);
    from.nack(await from.take('jobs'));
    await expect(interrupt(1, 'after')).rejects.toThrow('interrupted');

    expect((await run()).output).toContain('up to 1 message may be in Leveret twice');
    expect(await to.drainTexts('jobs')).toEqual(['pay', 'pay', 'other']);
  });

  test('as many new messages as were acknowledged are not taken for those', async () => {
    const { from, to, run, interrupt, fill } = await twoBrokers();
    await fill('jobs', {}, ['pay']);
    await expect(interrupt(4, 'before')).rejects.toThrow('interrupted');
    await from.send('jobs', 'pay');
    from.nack(await from.take('jobs'));

    await run();
    expect(await to.drainTexts('jobs')).toEqual(['pay', 'pay']);
  });

  test('a queue that was filled up to its limit again is not taken for unchanged', async () => {
    const { from, to, run, interrupt, fill } = await twoBrokers();
    await fill('jobs', { 'x-max-length': 1 }, ['pay']);
    await expect(interrupt(4, 'before')).rejects.toThrow('interrupted');
    await to.drain('jobs');
    await from.send('jobs', 'pay');
    from.nack(await from.take('jobs'));

    await run();
    expect(await to.drainTexts('jobs')).toEqual(['pay']);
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

  test('a quorum queue keeps its order through several of them', async () => {
    const { to, run, interrupt, fill } = await twoBrokers();
    await fill('jobs', QUORUM, numbered(1100));
    for (const _ of numbered(2)) await expect(interrupt(2, 'before')).rejects.toThrow('interrupted');

    expect((await run()).code).toBe(0);
    expect((await to.receive('jobs', 1100)).map(textOf)).toEqual(numbered(1100));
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

describe("a message at a quorum queue's delivery limit", () => {
  test('stays at the source if the limit is the default, which a policy raises until a run has finished', async () => {
    const { source, target, from, to, run, interrupt, fill } = await twoBrokers();
    await fill('jobs (new)', QUORUM, ['worn']);
    for (const _ of numbered(20)) from.nack(await from.take('jobs (new)'));
    await expect(interrupt(2, 'before')).rejects.toThrow('interrupted');
    expect(await from.depth('jobs (new)')).toBe(1);
    expect((await run({ dryRun: true })).output).toMatch(/'leveret-migrate'.*still at the source/s);

    expect((await run()).code).toBe(0);
    expect(await to.drainTexts('jobs (new)')).toEqual(['worn']);
    for (const broker of [source, target]) expect(await broker.api('GET', '/operator-policies')).toEqual([]);
  });

  test.each([
    ['policies', { 'delivery-limit': 1 }, 1],
    ['operator-policies', { 'max-length': 9 }, 20],
  ])('is not touched until the limit is raised in its own %s', async (route, definition, limit) => {
    const { source, from, to, run, interrupt, fill } = await twoBrokers();
    const setPolicy = (given) => source.api('PUT', `/${route}/%2F/own`, { pattern: 'jobs', definition: given });
    await setPolicy(definition);
    await fill('jobs', QUORUM, ['worn']);
    for (const _ of numbered(limit)) from.nack(await from.take('jobs'));

    const [{ text }] = (await interrupt(2, 'before')).problems;
    expect(text).toContain("Set delivery-limit to 1000000 in the source's policy 'own'");
    expect(await from.depth('jobs')).toBe(1);

    await setPolicy({ 'delivery-limit': 1_000_000 });
    await expect(interrupt(2, 'before')).rejects.toThrow('interrupted');
    expect((await run()).code).toBe(0);
    expect(await to.drainTexts('jobs')).toEqual(['worn']);
  });

  test.each([0, 1])('is moved only with --allow-loss if an argument sets a limit of %i', async (limit) => {
    const { from, to, run, fill } = await twoBrokers();
    await fill('jobs', { ...QUORUM, 'x-delivery-limit': limit }, ['worn', 'fresh']);
    for (const _ of numbered(limit)) from.nack(await from.take('jobs'));

    for (const flags of [{ dryRun: true }, {}] as const)
      expect(await run(flags)).toMatchObject({ code: 2, output: expect.stringContaining('--allow-loss') });
    expect((await run({ copy: true })).code).toBe(2);
    expect(await from.depth('jobs')).toBe(2);

    expect((await run({ allowLoss: true })).code).toBe(0);
    expect(await to.drainTexts('jobs')).toEqual(['worn', 'fresh']);
  });
});
