import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { generatedFiles } from '../../../../spec/templates.ts';
import { BrokerError, preconditionFailed } from '../../../../src/message/errors.ts';
import { type Field, field, tableOf } from '../../../../src/message/field.ts';
import { readProperties, summarizeProperties, writeProperties } from '../../../../src/message/properties.ts';
import { Reader } from '../../../../src/message/reader.ts';
import { MAX_TABLE_DEPTH, readTable, writeTable } from '../../../../src/message/table.ts';
import { decodeName, decodeText, encodeText } from '../../../../src/message/text.ts';
import { Writer } from '../../../../src/message/writer.ts';
import { readMethod } from '../../../../src/protocols/amqp091/codec/frame-parser.ts';
import { writeMethod } from '../../../../src/protocols/amqp091/codec/generated/encode.ts';
import { checkUtf8, ProtocolError } from '../../../../src/protocols/amqp091/codec/protocol-error.ts';
import * as arbitrary from '../../../support/arbitraries.ts';

function encoded<Value>(write: (writer: Writer, value: Value) => void, value: Value): Buffer {
  const writer = new Writer(1);
  write(writer, value);
  return writer.take();
}

test('the generated code is what the specification gives', () => {
  for (const [url, source] of generatedFiles())
    expect(readFileSync(url, 'utf8'), 'run `npm run generate`').toBe(source);
});

test('any bytes survive as text', () => {
  fc.assert(
    fc.property(arbitrary.bytes(), (bytes) => {
      expect(encodeText(decodeText(bytes, 0, bytes.length))).toEqual(bytes);
      expect(decodeName(bytes, 0, bytes.length)).toBe(decodeText(bytes, 0, bytes.length));
    }),
  );
});

test.each(['', 'jobs', 'Aa', 'BB', 'hoïst', '\ufffd', '\ufeffbom', '💀', '\u{10080}'])('%j reads as itself', (text) => {
  expect(checkUtf8(new Reader(encoded((writer) => writer.shortstr(text), text)).shortstr())).toBe(text);
});

test('every field keeps its type and value', () => {
  fc.assert(
    fc.property(arbitrary.table, (table) => {
      expect(readTable(new Reader(encoded(writeTable, table)))).toStrictEqual(table);
    }),
  );
});

test('every method comes back as it was', () => {
  fc.assert(
    fc.property(arbitrary.method, (method) => {
      expect(readMethod(new Reader(encoded(writeMethod, method)))).toStrictEqual(method);
    }),
    { numRuns: 1000 },
  );
});

test('properties come back as they were, and their summary agrees', () => {
  fc.assert(
    fc.property(arbitrary.properties, (properties) => {
      const bytes = encoded(writeProperties, properties);
      expect(readProperties(new Reader(bytes))).toStrictEqual(properties);
      expect(summarizeProperties(new Reader(bytes))).toMatchObject({
        persistent: properties.deliveryMode === 2,
        priority: properties.priority,
        expiration: properties.expiration,
        userId: properties.userId,
      });
    }),
  );
});

test('damaged properties are either refused at once or can be decoded later', () => {
  fc.assert(
    fc.property(arbitrary.properties, fc.nat(), fc.nat(255), (properties, at, byte) => {
      const bytes = encoded(writeProperties, properties);
      bytes[at % bytes.length] = byte;
      try {
        summarizeProperties(new Reader(bytes));
      } catch (error) {
        expect(error).toBeInstanceOf(BrokerError);
        return;
      }
      expect(() => readProperties(new Reader(bytes))).not.toThrow();
    }),
    { numRuns: 1000 },
  );
});

test('tables may nest to the limit and no further, whether decoded or skipped', () => {
  const nested = (depth: number): Field => (depth === 0 ? field.string('') : field.array([nested(depth - 1)]));
  const headers = (depth: number) => encoded(writeProperties, { headers: tableOf({ deep: nested(depth - 1) }) });

  for (const read of [readProperties, summarizeProperties]) {
    expect(() => read(new Reader(headers(MAX_TABLE_DEPTH)))).not.toThrow();
    expect(() => read(new Reader(headers(MAX_TABLE_DEPTH + 1)))).toThrow('nested more than 128 deep');
  }
});

test('a long reply text is cut between characters', () => {
  const { replyText } = ProtocolError.from(preconditionFailed('é'.repeat(200))).closeFields;
  expect(replyText).toBe(`PRECONDITION_FAILED - ${'é'.repeat(115)}...`);
});
