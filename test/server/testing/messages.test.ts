import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startTestBroker } from '../../../src/server/testing/index.ts';
import { deadLetters, jsonLines } from '../../cli/toolbox/support.ts';
import { kit } from '../../support/kit.ts';
import { fileWith, SAVED_FORMS } from '../../support/operated.ts';
import { numbered, scratchFolder } from '../../support/stage.ts';

const exportOf = (...lines: object[]) => fileWith('export.jsonl', jsonLines(lines));

describe('the option messages', () => {
  test("loads each line into its vhost or the default one, and again at that vhost's reset", async () => {
    const messages = exportOf(
      { vhost: 'shop', queue: 'jobs', payload: 'a' },
      { vhost: 'production', queue: 'jobs', payload: 'b' },
    );
    const { broker, client } = await kit({ vhosts: ['shop'], messages });
    const bodies = async () =>
      (await Promise.all(['shop', '/'].map((vhost) => broker.peek('jobs', { vhost })))).map((all) =>
        all.map(({ text }) => text),
      );

    expect((await broker.waitForMessage('jobs')).text).toBe('b');
    await client.assertQueue('jobs', { durable: true });
    expect(await bodies()).toEqual([['a'], ['b']]);
    await broker.reset({ vhost: 'shop' });
    expect(await bodies()).toEqual([['a'], ['b']]);
    await broker.clearMessages();
    await broker.reset();
    expect(await bodies()).toEqual([['a'], ['b']]);
  });

  test.each(SAVED_FORMS)('reads a file of several chunks that was saved with %s and blank lines', async (_, save) => {
    const bodies = numbered(300).map((number) => `${number}${'é😀'.repeat(300)}`);
    const text = bodies.map((payload) => `${JSON.stringify({ queue: 'jobs', payload })}\n\n`).join('');

    const { texts } = await kit({ messages: fileWith('export.jsonl', save(text)) });

    expect(await texts('jobs')).toEqual(bodies);
  });

  const line = '{"queue":"jobs","payload":"x"}';
  test.each([
    ['line 2: payload is missing', `${line}\n{"queue":"jobs"}`],
    ['line 1 begins a JSON array', `[${line}]`],
    ['line 1 begins pretty-printed JSON', JSON.stringify(JSON.parse(line), null, 2)],
    ['not UTF-8 at line 300001', Buffer.from(`${'\n'.repeat(300_000)}{"payload":"é"}`, 'latin1')],
    // The first chunk ends between a CR and its LF.
    ['line 140001: it must be a JSON object', ` ${'\r\n'.repeat(140_000)}7`],
  ])('fails the start with "%s", and leaves its port free', async (cause, content) => {
    const { port, close } = await startTestBroker();
    await close();

    const starting = startTestBroker({ port, messages: fileWith('export.jsonl', content) });

    await expect(starting).rejects.toThrow(`export.jsonl: ${cause}`);
    await (await startTestBroker({ port })).close();
  });
});

describe('broker.messages', () => {
  async function incident() {
    const started = await kit({ messages: fileWith('dead.jsonl', deadLetters(30)) });
    await started.client.assertQueue('orders');
    return { ...started, messages: started.broker.messages };
  }

  test('finds, counts, replays, copies, moves and deletes', async () => {
    const { messages, texts } = await incident();
    const where = 'header.error=timeout';

    expect(await messages.count('dead', { by: 'header.error' })).toEqual({
      count: 30,
      groups: [
        { value: 'declined', count: 27 },
        { value: 'timeout', count: 3 },
      ],
    });
    expect(await messages.replay('dead', { where, limit: 2 })).toEqual({
      matched: 2,
      done: 2,
      skipped: {},
      targets: [{ queue: 'orders', count: 2 }],
    });
    const [last] = await messages.list('dead', { where });
    await messages.copy('dead', 'orders', { ids: [last.id] });
    await messages.move('dead', 'orders', { where: ['body.order>27', 'body.order<29'] });

    expect((await texts('orders')).map((text) => JSON.parse(text).order)).toEqual([0, 10, 20, 28]);
    expect(await messages.delete('dead', { all: true })).toMatchObject({ done: 27 });
  });

  test('exports to a new file only, and imports all of a file or none', async () => {
    const { messages, client } = await incident();
    const file = join(scratchFolder(), 'export.jsonl');

    expect(await messages.export('dead', file, { offset: 25 })).toBe(5);
    await expect(messages.export('dead', file)).rejects.toThrow('EEXIST');
    expect(await messages.import(file, { queue: 'orders' })).toBe(5);
    await expect(messages.import(fileWith('faulty', `${deadLetters(2001)}{`))).rejects.toThrow('line 2002');

    expect([await client.depth('orders'), await client.depth('dead')]).toEqual([5, 30]);
  });

  test('rejects a job that stops, and a call that is wrong', async () => {
    const { messages, client } = await incident();
    await client.assertQueue('short', { maxLength: 2 });

    await expect(messages.move('dead', 'short')).rejects.toThrow(/stopped after 2 messages: .* length limit/);
    await expect(messages.list('nowhere')).rejects.toMatchObject({ code: 404 });
    await expect(messages.delete('dead')).rejects.toThrow('needs a filter');
    await expect(messages.move('dead', 'orders', { were: 'age>1h' })).rejects.toThrow("no option 'were'");
    await expect(messages.replay('dead', 'age>1h')).rejects.toThrow('must be an object');
    expect(await client.depth('dead')).toBe(28);
  });
});
