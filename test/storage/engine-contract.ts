import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import type { Change, Engine } from '../../src/storage/engine.ts';
import { ALL_KEYS } from '../../src/storage/format/keys.ts';
import { recordsIn } from '../support/stage.ts';

export const put = (key: number[], value = Buffer.from(key)): Change => ({ type: 'put', key: Buffer.from(key), value });
const del = (key: number[]): Change => ({ type: 'del', key: Buffer.from(key) });
const PLENTY = { records: 1000, bytes: 1e6 };

/** The contract that every engine must meet. */
export function testEngine(open: () => Promise<Engine>): void {
  async function engineFor(): Promise<Engine> {
    const engine = await open();
    onTestFinished(() => engine.close());
    return engine;
  }

  test('agrees with a sorted map, whatever is written', async () => {
    const engine = await engineFor();
    const model = new Map<string, Buffer>();
    const key = fc.array(fc.constantFrom(0, 1, 0x7f, 0x80, 0xfe), { minLength: 1, maxLength: 3 });
    const change = fc.oneof(
      fc.tuple(key, fc.nat(255)).map(([k, v]) => put(k, Buffer.of(v))),
      key.map(del),
    );

    await fc.assert(
      fc.asyncProperty(fc.array(change, { minLength: 1 }), key, key, async (changes, from, to) => {
        await engine.write(changes);
        for (const c of changes) {
          if (c.type === 'put') model.set(c.key.toString('hex'), c.value);
          else model.delete(c.key.toString('hex'));
        }
        const [gte, lt] = [Buffer.from(from), Buffer.from(to)];
        const inRange = [...model.keys()].sort().filter((k) => k >= gte.toString('hex') && k < lt.toString('hex'));

        expect(await engine.read({ gte, lt }, PLENTY)).toEqual(
          inRange.map((k) => [Buffer.from(k, 'hex'), model.get(k)]),
        );
        expect(await engine.get([gte, lt])).toEqual([gte, lt].map((k) => model.get(k.toString('hex'))));
      }),
      { numRuns: 60 },
    );
  });

  test('ends a page at the record limit, or with the record that passes the size limit', async () => {
    const engine = await engineFor();
    await engine.write([1, 2, 3, 4].map((key) => put([key], Buffer.alloc(100))));

    expect(await engine.read(ALL_KEYS, { records: 3, bytes: 1e6 })).toHaveLength(3);
    expect(await engine.read(ALL_KEYS, { records: 10, bytes: 150 })).toHaveLength(2);
    expect(await engine.read(ALL_KEYS, { records: 10, bytes: 1 })).toHaveLength(1);
  });

  test('keeps what is live when it compacts', async () => {
    const engine = await engineFor();
    await engine.write([put([1]), put([2])]);
    await engine.write([del([1])]);

    await engine.compact(ALL_KEYS);

    expect(await recordsIn(engine)).toEqual([[Buffer.of(2), Buffer.of(2)]]);
  });

  test('has snapshots that no later write changes, and that give nothing once they are closed', async () => {
    const engine = await engineFor();
    await engine.write([put([1]), put([2]), put([3])]);
    const snapshot = await engine.snapshot();
    onTestFinished(() => snapshot.close());

    await engine.write([del([1]), put([2], Buffer.from('changed')), put([4])]);

    expect(await snapshot.read(ALL_KEYS, PLENTY)).toEqual([1, 2, 3].map((key) => [Buffer.of(key), Buffer.of(key)]));
    expect(await snapshot.read(ALL_KEYS, { records: 10, bytes: 1 })).toHaveLength(1);
    await snapshot.close();
    await expect(snapshot.read(ALL_KEYS, PLENTY)).rejects.toThrow();
  });

  test('refuses writes once it is closed', async () => {
    const engine = await engineFor();
    await engine.close();
    await expect(engine.write([put([1])])).rejects.toThrow();
  });
}
