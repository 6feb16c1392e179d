import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeName, encodeName } from '../../src/console/api/names.ts';
import { nameText } from '../../src/console/components/format.ts';
import { formatPairs, parsePairs } from '../../src/console/components/pairs.ts';
import { jsonOfText, textOfJson } from '../../src/console/components/values.ts';
import { textToJson } from '../../src/message/json-values.ts';
import { anyText, text } from '../support/arbitraries.ts';

test('any name survives a URL', () => {
  fc.assert(fc.property(fc.oneof(anyText, text), (name) => decodeName(encodeName(name)) === name));
});

test('names that are easily confused are all shown differently', () => {
  const parts = ['', ' ', '␣', '"', '\\', 'n', '\n', '\udce9', 'xE9', 'é', 'e\u0301', '\u00a0', '\u200b'];
  const names = new Set(parts.flatMap((a) => parts.flatMap((b) => parts.map((c) => a + b + c))));
  const asSeen = [...names].map((name) => nameText(name).normalize().replace(/\s+/g, ' ').trim());
  expect(new Set(asSeen).size).toBe(names.size);
});

test('a table that is opened for editing and saved is unchanged', () => {
  const scalar = fc.oneof(
    fc.oneof(anyText, text).map(textToJson),
    fc.constantFrom(null, textToJson('Not UTF-8, base64 is: /w==')),
    fc.boolean(),
    fc.double({ noNaN: true, noDefaultInfinity: true }),
    fc.bigInt({ min: 2n ** 53n, max: 2n ** 63n - 1n }),
  );
  fc.assert(
    fc.property(fc.oneof(scalar, fc.array(scalar)), (value) => {
      expect(parsePairs(formatPairs({ value }))).toEqual({ value });
    }),
  );
});

test('the console encodes and decodes text as the broker does', () => {
  const names = fc.oneof(anyText, text, fc.constant('Not UTF-8, base64 is: /w=='));
  fc.assert(
    fc.property(names, (name) => {
      expect([jsonOfText(name), textOfJson(textToJson(name))]).toEqual([textToJson(name), name]);
    }),
  );
});
