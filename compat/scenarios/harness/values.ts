// Field tables as scenarios write them: plain values, with a wire type only where it matters.
import { type Field, type FieldTable, field } from '../../../src/message/field.ts';

class Typed {
  constructor(readonly field: Field) {}
}

export type Value = Typed | string | number | boolean | null | Buffer | Value[] | Table;
export interface Table {
  [name: string]: Value;
}

export const INTEGER_TYPES = ['b', 'B', 's', 'u', 'I', 'i', 'l'] as const;

/** A number of a chosen wire type. A bare number is `I`, or `l` if it is too large for that, or `d` with a fraction. */
export function typed(type: (typeof INTEGER_TYPES)[number] | 'f' | 'd' | 'T', value: number | bigint): Value {
  return new Typed(type === 'l' || type === 'T' ? { type, value: BigInt(value) } : { type, value: Number(value) });
}

export function decimal(digits: number, scale: number): Value {
  return new Typed({ type: 'D', value: { scale, digits } });
}

export function toTable(table: Table): FieldTable {
  return new Map(Object.entries(table).map(([name, value]) => [name, toField(value)]));
}

function toField(value: Value): Field {
  if (value instanceof Typed) return value.field;
  if (value === null) return { type: 'V', value };
  if (typeof value === 'string') return field.string(value);
  if (typeof value === 'boolean') return field.boolean(value);
  if (typeof value === 'number') {
    if (!Number.isInteger(value)) return { type: 'd', value };
    return value === (value | 0) ? { type: 'I', value } : field.long(value);
  }
  if (Buffer.isBuffer(value)) return { type: 'x', value };
  return Array.isArray(value) ? field.array(value.map(toField)) : field.table(toTable(value));
}
