import type { Field, FieldTable } from './field.ts';
import { writeField } from './table.ts';
import { Writer } from './writer.ts';

/** Equal exactly for fields that are the same on the wire. */
export function fingerprint(field: Field): string {
  const writer = new Writer();
  writeField(writer, field);
  return writer.take().toString('latin1');
}

/** Equal exactly for tables that have the same fields, in whatever order. */
export function tableFingerprint(table: FieldTable): string {
  if (table.size === 0) return '';
  return fingerprint({ type: 'F', value: new Map([...table].sort(([a], [b]) => (a < b ? -1 : 1))) });
}
