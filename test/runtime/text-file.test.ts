import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readLooseText, textOf, UNREADABLE } from '../../src/runtime/text-file.ts';
import { scratchFolder } from '../support/stage.ts';

const TEXT = `sésame\n${UNREADABLE} is a valid character`;
const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le');

function readLoosely(bytes: Buffer): Promise<string> {
  const path = join(scratchFolder(), 'file');
  writeFileSync(path, bytes);
  return readLooseText(path);
}

test.each([
  ['UTF-8', Buffer.from(TEXT)],
  ['UTF-8 with a BOM', Buffer.from(`\ufeff${TEXT}`)],
  ['UTF-16 LE', utf16(TEXT)],
  ['UTF-16 BE', utf16(TEXT).swap16()],
])('%s reads the same strictly and loosely', async (_, bytes) => {
  expect([textOf(bytes), await readLoosely(bytes)]).toEqual([TEXT, TEXT]);
});

test.each([
  ['Latin-1', Buffer.from('a\né', 'latin1')],
  ['truncated UTF-16', utf16('a\nb').subarray(0, -1)],
])('%s is refused with its line, or read loosely with a replacement', async (_, bytes) => {
  expect(() => textOf(bytes)).toThrow('not UTF-8 at line 2');
  expect(await readLoosely(bytes)).toBe(`a\n${UNREADABLE}`);
});
