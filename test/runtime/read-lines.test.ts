import { open } from 'node:fs/promises';
import { expect, onTestFinished, test } from 'vitest';
import { readLines } from '../../src/runtime/text-file.ts';
import { fileWith } from '../support/operated.ts';

async function lengthsIn(content: string | Buffer, maxLineChars: number) {
  const file = await open(fileWith('text', content));
  onTestFinished(() => file.close());
  const lengths: number[] = [];
  for await (const line of readLines(file, maxLineChars)) lengths.push(line.length);
  return lengths;
}

test('a line may span many chunks, up to the limit', async () => {
  const text = `a\r${'b'.repeat(900_000)}\nc`;

  expect(await lengthsIn(text, 900_000)).toEqual([1, 900_000, 1]);
  await expect(lengthsIn(text, 899_999)).rejects.toThrow('line 2 has more than 899999 characters');
});

test('a file that ends within a character is refused', async () => {
  await expect(lengthsIn(Buffer.from('a\n€').subarray(0, -1), 900_000)).rejects.toThrow('not UTF-8 at line 2');
});
