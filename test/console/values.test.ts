import fc from 'fast-check';
import { expect, test } from 'vitest';
import { refusalOf } from '../../src/console/api/errors.ts';
import { decodeName, encodeName } from '../../src/console/api/names.ts';
import { nameText } from '../../src/console/components/format.ts';
import { formatPairs, parsePairs, usualTypeOf } from '../../src/console/components/pairs.ts';
import { jsonOfText, textOfJson } from '../../src/console/components/values.ts';
import { checkQueueDefinition } from '../../src/core/queue/arguments.ts';
import { queueTypesOf } from '../../src/core/queue/queue-types.ts';
import { DEFAULT_VERSION } from '../../src/core/version/versions.ts';
import { tableFromJson, textToJson } from '../../src/message/json-values.ts';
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

test('a name in a refusal does not decide the advice', () => {
  const reason = "access to queue 'reserved prefix' in vhost '/' refused for user 'reader'";
  expect(refusalOf(401, 'not_authorised', reason, 'queues').advice).toMatch('can give this permission');
});

test('each queue argument is proposed with the type that the broker wants', () => {
  const wrong = Object.values(queueTypesOf(DEFAULT_VERSION)).flatMap((type) =>
    type.arguments.filter((name) => {
      const value = { number: 1, boolean: true }[usualTypeOf(name)] ?? 'text';
      const given = tableFromJson({ [name]: value, 'x-queue-type': type.name });
      const definition = { name: 'jobs', durable: true, exclusive: false, autoDelete: false, arguments: given };
      try {
        checkQueueDefinition(definition, 'jobs', DEFAULT_VERSION);
        return false;
      } catch (error) {
        return /expected \w+, got/.test(error.message);
      }
    }),
  );
  expect(wrong).toEqual([]);
});
