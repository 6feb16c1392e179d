import fc from 'fast-check';
import { methodSpecs, spec, type WireType } from '../../spec/spec.ts';
import type { Field, FieldTable } from '../../src/message/field.ts';
import type { Properties } from '../../src/message/generated/properties.ts';
import { decodeText } from '../../src/message/text.ts';
import type { Method } from '../../src/protocols/amqp091/codec/generated/protocol.ts';

export const bytes = (maxLength = 64) => fc.uint8Array({ maxLength }).map((array) => Buffer.from(array));
export const text = fc.string({ unit: 'grapheme', maxLength: 12 }).filter((s) => Buffer.byteLength(s) <= 255);
/** Mostly not UTF-8. */
export const anyText = bytes().map((buffer) => decodeText(buffer, 0, buffer.length));

const unsigned = (bits: number) => fc.integer({ min: 0, max: 2 ** bits - 1 });
const signed = (bits: number) => fc.integer({ min: -(2 ** (bits - 1)), max: 2 ** (bits - 1) - 1 });
const timestamp = fc.bigInt({ min: 0n, max: 2n ** 64n - 1n });
const typed = (type: string, value: fc.Arbitrary<unknown>) => value.map((v) => ({ type, value: v }) as Field);

export const { table } = fc.letrec<{ field: Field; table: FieldTable }>((tie) => ({
  table: fc.array(fc.tuple(fc.oneof(text, anyText), tie('field')), { maxLength: 5 }).map((pairs) => new Map(pairs)),
  field: fc.oneof(
    { maxDepth: 3 },
    typed('t', fc.boolean()),
    typed('b', signed(8)),
    typed('B', unsigned(8)),
    typed('s', signed(16)),
    typed('u', unsigned(16)),
    typed('I', signed(32)),
    typed('i', unsigned(32)),
    typed('l', fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n })),
    typed('f', fc.float()),
    typed('d', fc.double()),
    typed('D', fc.record({ scale: unsigned(8), digits: unsigned(32) }, { noNullPrototype: true })),
    typed('S', fc.oneof(text, anyText)),
    typed('x', bytes()),
    typed('T', timestamp),
    typed('V', fc.constant(null)),
    typed('A', fc.array(tie('field'), { maxLength: 4 })),
    typed('F', tie('table')),
  ),
}));

const VALUES: Record<WireType, fc.Arbitrary<unknown>> = {
  bit: fc.boolean(),
  octet: unsigned(8),
  short: unsigned(16),
  long: unsigned(32),
  longlong: fc.maxSafeNat(),
  timestamp,
  shortstr: text,
  longstr: text,
  bytes: bytes(),
  table,
};

export function methodsOf({ name, fields }: (typeof methodSpecs)[number], values = {}): fc.Arbitrary<Method> {
  const of = { ...VALUES, ...values };
  const used = fields.filter((field) => !field.reserved).map((field) => [field.name, of[field.type]]);
  return fc.record({ name: fc.constant(name), ...Object.fromEntries(used) }, { noNullPrototype: true }) as never;
}

export const method = fc.oneof(...methodSpecs.map((methodSpec) => methodsOf(methodSpec)));

export const properties: fc.Arbitrary<Properties> = fc.record(
  Object.fromEntries(Object.entries(spec.properties).map(([name, type]) => [name, VALUES[type]])),
  { requiredKeys: [], noNullPrototype: true },
);
