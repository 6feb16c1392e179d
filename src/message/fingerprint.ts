import type { Field, FieldTable } from './field.ts';
import { writeField } from './table.ts';
import { Writer } from './writer.ts';

/** Two fields have the same fingerprint exactly if they are the same on the wire. */
export function fingerprint(field: Field): string {
  const writer = new Writer();
  writeField(writer, field);
  return writer.take().toString('latin1');
}

/** Two tables have the same fingerprint exactly if they have the same fields, in any order. */
export function tableFingerprint(table: FieldTable): string {
  if (table.size === 0) return '';
  return fingerprint({ type: 'F', value: new Map([...table].sort(([a], [b]) => (a < b ? -1 : 1))) });
}
