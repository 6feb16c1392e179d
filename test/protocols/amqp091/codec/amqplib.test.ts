// amqplib's codec comes from RabbitMQ's own copy of the specification, so it checks ours from outside.
import { createRequire } from 'node:module';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { methodSpecs } from '../../../../spec/spec.ts';
import { EMPTY_TABLE, type Field } from '../../../../src/message/field.ts';
import { readProperties, writeProperties } from '../../../../src/message/properties.ts';
import { Reader } from '../../../../src/message/reader.ts';
import { Writer } from '../../../../src/message/writer.ts';
import { readMethod } from '../../../../src/protocols/amqp091/codec/frame-parser.ts';
import { writeMethod } from '../../../../src/protocols/amqp091/codec/generated/encode.ts';
import * as arbitrary from '../../../support/arbitraries.ts';

const defs = createRequire(import.meta.resolve('amqplib'))('./lib/defs.js');

test('both know the same methods', () => {
  const theirs = Object.keys(defs).flatMap((key) => (key.startsWith('methodInfo') ? [defs[key]] : []));
  const plain = (name: string) => name.replace(/[.-]/g, '').toLowerCase();
  expect(new Map(methodSpecs.map(({ id, name }) => [id, plain(name)]))).toEqual(
    new Map(theirs.map(({ id, name }) => [id, plain(name)])),
  );
});

test.each(methodSpecs)('$name means the same to both', (spec) => {
  fc.assert(
    fc.property(arbitrary.methodsOf(spec, { table: fc.constant(EMPTY_TABLE) }), (method) => {
      const writer = new Writer();
      writeMethod(writer, method);
      const theirs = defs.decode(spec.id, writer.take().subarray(4));

      for (const { name, type } of spec.fields.filter((field) => !field.reserved && field.type !== 'table')) {
        expect(type === 'longstr' ? String(theirs[name]) : theirs[name]).toEqual(method[name as keyof typeof method]);
      }
      const frame = defs.encodeMethod(spec.id, 1, theirs);
      expect(readMethod(new Reader(frame, 7, frame.length - 1))).toEqual(method);
    }),
    { numRuns: 20 },
  );
});

test('properties and every field type mean the same to both', () => {
  const typed = (type: string, value: unknown) => ({ '!': type, value });
  const fields: [theirs: unknown, ours: Field][] = [
    [true, { type: 't', value: true }],
    [typed('int8', -5), { type: 'b', value: -5 }],
    [typed('uint8', 250), { type: 'B', value: 250 }],
    [typed('int16', -300), { type: 's', value: -300 }],
    [typed('uint16', 65_000), { type: 'u', value: 65_000 }],
    [typed('int32', -70_000), { type: 'I', value: -70_000 }],
    [typed('uint32', 4e9), { type: 'i', value: 4e9 }],
    [typed('int64', -(2 ** 40)), { type: 'l', value: -(2n ** 40n) }],
    [typed('float', 0.5), { type: 'f', value: 0.5 }],
    [typed('double', 0.1), { type: 'd', value: 0.1 }],
    [typed('decimal', { places: 2, digits: 314 }), { type: 'D', value: { scale: 2, digits: 314 } }],
    ['hoïst', { type: 'S', value: 'hoïst' }],
    [Buffer.of(0xff, 0), { type: 'x', value: Buffer.of(0xff, 0) }],
    [['a'], { type: 'A', value: [{ type: 'S', value: 'a' }] }],
    [typed('timestamp', 1_700_000_000), { type: 'T', value: 1_700_000_000n }],
    [{ on: false }, { type: 'F', value: new Map([['on', { type: 't', value: false }]]) }],
    [null, { type: 'V', value: null }],
  ];
  const names = 'contentType contentEncoding correlationId replyTo expiration messageId type userId appId'.split(' ');
  const shared = { ...Object.fromEntries(names.map((name) => [name, name])), deliveryMode: 2, priority: 7 };
  const ours = { ...shared, timestamp: 5n, headers: new Map(fields.map(([, field]) => [field.type, field])) };
  const headers = Object.fromEntries(fields.map(([theirs, { type }]) => [type, theirs]));

  const theirBytes = defs.encodeProperties(60, 1, 0, { ...shared, timestamp: 5, headers }).subarray(19, -1);
  const writer = new Writer();
  writeProperties(writer, ours);

  expect(readProperties(new Reader(theirBytes))).toEqual(ours);
  expect(writer.take()).toEqual(theirBytes);
});
