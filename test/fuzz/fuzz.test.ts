import { expect, test } from 'vitest';
import { fuzz } from './fuzz.ts';

const SEED = Number(process.env.LEVERET_SEED ?? 1);

test('generated and mutated traffic ends as it should, and harms no one else', async () => {
  const { tally, failures } = await fuzz(SEED, 2000);

  expect(failures).toEqual([]);
  const { Endings, 'Channels closed': channelCodes, 'Work done': work } = tally.counts;
  const endings = ['403', '501', '503', '504', '505', '530', '540', 'dropped', 'left', 'open', 'redirected'];
  expect(Object.keys(Endings)).toEqual(expect.arrayContaining(endings));
  expect(Object.keys(channelCodes)).toEqual(expect.arrayContaining(['403', '404', '406']));
  for (const name of ['basic.deliver', 'redeliveries', 'dead letters delivered', 'tx.commit-ok']) {
    expect(work[name], name).toBeGreaterThan(20);
  }
});

test('a publish that begins while its channel waits to close is a 504, as any other on a closed channel', async () => {
  expect((await fuzz(67, 200)).failures).toEqual([]);
});

test('a seed plays the same way twice', async () => {
  const [first, second] = [await fuzz(SEED, 200), await fuzz(SEED, 200)];

  expect(second.tally.counts).toEqual(first.tally.counts);
});
