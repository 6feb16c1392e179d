// Jobs take messages out of the middle of a queue, wherever those are: in the window, partly read, or only on disk.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { DEFAULT_MEMORY_LIMITS } from '../../../src/storage/journal/memory-limits.ts';
import { checkInvariants } from '../../simulation/invariants.ts';
import { Random } from '../../simulation/random.ts';
import { numbered, scratchFolder, textOf } from '../../support/stage.ts';
import { problemsIn } from '../../support/store-check.ts';
import { toolboxStage } from './stage.ts';

const FIRST_SEED = Number(process.env.LEVERET_SEED ?? 1);
const SEEDS = Array.from({ length: Number(process.env.LEVERET_SEEDS ?? 4) }, (_, index) => FIRST_SEED + index);

const MEMORIES = [
  { windowBytes: 4000 },
  { windowBytes: 4000, totalEntries: 30, totalBytes: 20_000 },
  { windowBytes: 60_000, totalBytes: 1, pageBytes: 1 },
  { windowBytes: 1, totalEntries: 300, unitsPerTurn: 50 },
].map((limits) => ({ ...DEFAULT_MEMORY_LIMITS, ...limits }));

const QUEUE_KINDS = [{}, { 'x-max-priority': 2 }, { 'x-queue-type': 'quorum' }];
const numberOf = (text: string) => Number.parseInt(text, 10);
const ascending = (numbers: number[]) => numbers.toSorted((a, b) => a - b);

test.each(SEEDS)(
  'two jobs, a consumer and a crash leave each message in one place, in order: seed %i',
  async (seed) => {
    const random = new Random(seed);
    const kind = QUEUE_KINDS[seed % QUEUE_KINDS.length];
    const dataDir = scratchFolder();
    const settings = { memory: MEMORIES[seed % MEMORIES.length] };
    const { broker, client, start, look, texts } = await toolboxStage(
      { from: kind, a: {}, b: {} },
      { dataDir, settings },
    );
    const count = 1200;
    const priorityOf = (number: number) => ('x-max-priority' in kind ? number % 3 : 0);
    const isTransient = (number: number) => !('x-queue-type' in kind) && number % 7 === 0;
    for (let number = 0; number < count; number++) {
      const body = `${number} `.padEnd(random.oneIn(30) ? 9000 : random.pick([10, 400]), '.');
      const headers = { lot: random.below(4), run: Math.floor(number / 400) };
      client.sendToQueue('from', Buffer.from(body), {
        persistent: !isTransient(number),
        priority: priorityOf(number),
        headers,
      });
      if (random.oneIn(300)) await client.waitForConfirms();
    }
    await client.waitForConfirms();

    broker.engine.readDelayTurns = random.below(6);
    const filters = [['header.lot=1'], ['header.lot<2'], ['header.run=1'], ['header.run>0']];
    const starting = ['a', 'b'].map((to) => start({ action: 'move', queue: 'from', to, where: random.pick(filters) }));
    const consumed: number[] = [];
    const consumer = await broker.client();
    for (let left = random.pick([0, 40, 500]); left > 0; left--) {
      const message = await consumer.get('from', { noAck: true });
      if (message) consumed.push(numberOf(textOf(message)));
      checkInvariants(broker.core);
    }
    const jobs = await Promise.all(starting);
    const crashes = random.oneIn(2);
    const isRunning = async () => (await Promise.all(jobs.map(look))).some(({ state }) => state === 'running');
    if (crashes) {
      await broker.store.journal.flush();
      for (let turns = random.below(30); turns > 0; turns--) await nextTurn();
      await broker.crash();
    } else {
      while (await isRunning()) checkInvariants(broker.core);
      if (random.oneIn(2)) await broker.restart();
    }

    const after = await broker.client();
    const listed = (await texts('from', { count: 333 })).map(numberOf);
    expect(await after.depth('from')).toBe(listed.length);
    const drained = async (queue: string) => {
      const depth = await after.depth(queue);
      return depth === 0 ? [] : (await after.receive(queue, depth)).map((message) => numberOf(textOf(message)));
    };
    const [left, inA, inB] = [await drained('from'), await drained('a'), await drained('b')];
    expect(left).toEqual(listed);
    for (const numbers of [left, inA, inB])
      expect(numbers).toEqual(numbers.toSorted((a, b) => priorityOf(b) - priorityOf(a) || a - b));
    const all = ascending([...consumed, ...left, ...inA, ...inB]);
    expect(all).toEqual([...new Set(all)]);
    expect(all.filter((number) => !isTransient(number))).toEqual(
      numbered(count)
        .map(Number)
        .filter((number) => !isTransient(number)),
    );

    await after.depth('b');
    await broker.engine.idle();
    expect(await broker.recordCount('bodies', 'releases')).toBe(0);
    expect(broker.logs.filter(({ level, msg }) => level === 'error' && !/cannot be written/.test(String(msg)))).toEqual(
      [],
    );
    await broker.close();
    expect(await problemsIn(dataDir)).toEqual([]);
  },
);

test('a job holds none of what it passes over in memory, however much that is', async () => {
  const memory = { ...DEFAULT_MEMORY_LIMITS, windowBytes: 32_000 };
  const { broker, client, run } = await toolboxStage({ from: {}, to: {} }, { settings: { memory } });
  await client.send('from', numbered(20_000));
  const { entries } = broker.store.budget;
  const before = entries.inWindows + entries.taken;

  expect(await run({ action: 'move', queue: 'from', to: 'to', where: ['body=19999'] })).toMatchObject({
    examined: 20_000,
    done: 1,
  });

  expect(entries.inWindows + entries.taken).toBe(before + 1);
});

test('finding one id reads as little at the end of a deep queue as near its start', async () => {
  const memory = { ...DEFAULT_MEMORY_LIMITS, windowBytes: 32_000 };
  const { broker, client, run } = await toolboxStage({ from: {}, to: {} }, { settings: { memory } });
  await client.send(
    'from',
    numbered(20_000).map((text) => text.padEnd(100)),
  );
  const bytesReadFor = async (id: number) => {
    await broker.engine.idle();
    const before = broker.engine.readBytes;
    expect(await run({ action: 'move', queue: 'from', to: 'to', ids: [id] })).toMatchObject({ examined: 1, done: 1 });
    return broker.engine.readBytes - before;
  };

  for (const id of [3000, 11_000, 19_999]) expect(await bytesReadFor(id)).toBeLessThan(600_000);
  expect((await client.drainTexts('to')).map(Number)).toEqual([3000, 11_000, 19_999]);
});

test('two offsets of a stream are found without reading what lies between them', async () => {
  const { broker, client, texts } = await toolboxStage(
    { log: { 'x-queue-type': 'stream' } },
    { dataDir: scratchFolder() },
  );
  await client.send(
    'log',
    numbered(1000).map((text) => text.padEnd(4000)),
  );
  await broker.restart();
  const before = broker.engine.readBytes;

  expect((await texts('log', { ids: [999, 1] })).map(Number)).toEqual([1, 999]);
  expect(broker.engine.readBytes - before).toBeLessThan(2_000_000);
});

test('held messages are listed in order with their holders, whether they are durable or not', async () => {
  const { client, search } = await toolboxStage({ q: {} });
  await client.consume('q', () => {}, { consumerTag: 'hung' });
  for (const text of numbered(6000)) client.sendToQueue('q', Buffer.from(text), { persistent: Number(text) % 7 > 0 });
  await client.waitForConfirms();

  const found = await search('q', { where: ['body~[05]$'], count: 1000 });

  expect(found.map(({ payload, held_by }) => `${payload} ${held_by.consumer_tag}`)).toEqual(
    numbered(1200).map((fifth) => `${5 * Number(fifth)} hung`),
  );
});

test('a search gets shorter pages while others take much memory, and still finds everything', async () => {
  const memory = { ...DEFAULT_MEMORY_LIMITS, totalBytes: 4_000_000 };
  const { broker, client, pages } = await toolboxStage({ q: {} }, { settings: { memory } });
  await client.send('q', Array(5).fill('x'.repeat(300_000)));
  const pageSizes = async () => (await pages('/queues/%2F/q/export')).map(({ lines }) => lines.length);
  expect(await pageSizes()).toEqual([5]);

  broker.store.budget.searchBytes += 1_500_000;

  expect(await pageSizes()).toEqual([2, 2, 1]);
  expect(broker.store.budget.searchBytes).toBe(1_500_000);
});

test('ids are found in a priority that has few messages among many', async () => {
  const memory = { ...DEFAULT_MEMORY_LIMITS, windowBytes: 1 };
  const { broker, client, texts } = await toolboxStage({ q: { 'x-max-priority': 1 } }, { settings: { memory } });
  broker.engine.writes.shut();
  for (const number of numbered(6000))
    client.sendToQueue('q', Buffer.from(number), { persistent: true, priority: Number(number) % 500 === 0 ? 1 : 0 });
  await client.depth('q');
  broker.engine.writes.open();

  expect(await texts('q', { ids: [5500, 77, 4000, 9999] })).toEqual(['4000', '5500', '77']);
});
