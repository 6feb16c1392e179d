import fc from 'fast-check';
import rhea from 'rhea';
import { expect, test } from 'vitest';
import { FULL_MESSAGE } from '../../../compat/protocols/amqp10/conversion-scenarios.ts';
import { message } from '../../../compat/protocols/amqp10/wire.ts';
import { admit, submissionOf } from '../../../src/message/admission.ts';
import { Decoder } from '../../../src/message/amqp10/decoder.ts';
import { arrayOf, encodeValue } from '../../../src/message/amqp10/encoder.ts';
import { parseMessage } from '../../../src/message/amqp10/incoming.ts';
import { encodeMessage } from '../../../src/message/amqp10/outgoing.ts';
import { amqp, type Value } from '../../../src/message/amqp10/value.ts';
import { bodyOf } from '../../../src/message/message.ts';
import { bytes, properties } from '../../support/arbitraries.ts';

const hex = (text: string) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const decode = (encoded: Buffer) => new Decoder(encoded).value();
const tagged = (type: string, value: fc.Arbitrary<unknown>) => value.map((each) => ({ type, value: each }) as Value);
const text = fc.string({ unit: 'grapheme', maxLength: 120, size: 'max' });

const { value: values } = fc.letrec<{ value: Value }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constant(null),
    tagged('boolean', fc.boolean()),
    tagged('uint', fc.integer({ min: 0, max: 2 ** 32 - 1 })),
    tagged('int', fc.integer()),
    tagged('ulong', fc.bigInt(0n, 2n ** 64n - 1n)),
    tagged('long', fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)),
    tagged('double', fc.double()),
    tagged('string', text),
    tagged('binary', bytes()),
    tagged('list', fc.array(tie('value'), { maxLength: 4 })),
    tagged('map', fc.array(fc.tuple(tie('value'), tie('value')), { maxLength: 3 })),
    fc.array(text, { maxLength: 3 }).map((names) => arrayOf('symbol', names.map(amqp.symbol))),
  ),
}));

test('a value is read as it was written, and rhea finds it of the same length', () => {
  fc.assert(
    fc.property(values, (value) => {
      const encoded = encodeValue(value);
      const theirs = new rhea.types.Reader(encoded);
      theirs.read();

      expect(decode(encoded)).toEqual(value);
      expect(theirs.position).toBe(encoded.length);
    }),
  );
});

test.each([
  ['five million nulls in ten bytes', 'f0 00000005 004c4b40 40', 'more than the bytes can hold'],
  ['a list that claims four billion values', 'd0 00000004 ffffffff', 'more than the bytes can hold'],
  ['a string that claims four gigabytes', 'b1 ffffffff 61', 'runs past the end'],
  ['endless descriptors', '00'.repeat(50_000), 'nested more than 64 deep'],
  ['a map with half a pair', 'c1 02 01 40', 'a key without a value'],
  ['an unknown type', '57 00', 'unknown type 0x57'],
  ['a value of 200 KB', `b0 00030d40 ${'00'.repeat(200_000)}`, 'may have 131072'],
])('%s is refused', (_what, encoded, cause) => {
  expect(() => decode(hex(encoded))).toThrow(cause);
});

test('lists may be nested 64 deep', () => {
  const nested = (depth: number): Value => (depth === 0 ? null : amqp.list([nested(depth - 1)]));

  expect(decode(encodeValue(nested(64)))).toEqual(nested(64));
  expect(() => decode(encodeValue(nested(65)))).toThrow('nested more than 64 deep');
});

test.each([
  [
    'every section',
    message({ ...FULL_MESSAGE, header: undefined, deliveryAnnotations: undefined, annotations: undefined }),
  ],
  [
    'wide and symbolic descriptors',
    hex(`00 800000000000000073 45 00 a310${Buffer.from('amqp:data:binary').toString('hex')} b0 00000001 61`),
  ],
  ['a value and a footer', message({ value: [1], footer: { 'x-a': 1 } })],
])('the bare message is sent on byte for byte: %s', (_what, bare) => {
  const stored = admit(parseMessage(bare).submission('', 'q'), 0);

  expect(Buffer.concat(encodeMessage(stored, false)).subarray(-bare.length)).toEqual(bare);
});

test('the sections do not hold the body', () => {
  const { sections } = parseMessage(message({ data: [Buffer.alloc(5000), Buffer.alloc(5000)] })).submission('', 'q');

  expect(sections).toHaveLength(16);
});

test('any 0-9-1 message becomes a well-formed AMQP 1.0 message with its body', () => {
  fc.assert(
    fc.property(properties, bytes(), (given, body) => {
      const stored = admit(submissionOf('', 'q', { ...given, expiration: undefined }, body), 0);

      expect(bodyOf(parseMessage(Buffer.concat(encodeMessage(stored, false))).submission('', 'q'))).toEqual(body);
    }),
  );
});
