import { preconditionFailed } from '../../message/errors.ts';
import type { Field, FieldTable } from '../../message/field.ts';

const MAX_BYTES = 64 * 1024 * 1024;
/** About what a decoded value takes beside its text, though it may be a single byte on the wire. */
const VALUE_BYTES = 64;

/** The memory that the arguments of one connection's consumers take. */
export class ArgumentBudget {
  private bytes = 0;

  /** Returns the size to `take` and later `release`. Throws if there is no room for it. */
  measure(given: FieldTable): number {
    const bytes = tableBytes(given);
    if (this.bytes + bytes <= MAX_BYTES) return bytes;
    throw preconditionFailed(`the arguments of a connection's consumers may take ${MAX_BYTES} bytes in all`);
  }

  take(bytes: number): void {
    this.bytes += bytes;
  }

  release(bytes: number): void {
    this.bytes -= bytes;
  }
}

function tableBytes(table: FieldTable): number {
  let bytes = 0;
  for (const [name, field] of table) bytes += name.length + fieldBytes(field);
  return bytes;
}

function fieldBytes({ type, value }: Field): number {
  if (type === 'F') return VALUE_BYTES + tableBytes(value);
  if (type === 'A') return value.reduce((bytes, item) => bytes + fieldBytes(item), VALUE_BYTES);
  return VALUE_BYTES + (type === 'S' || type === 'x' ? value.length : 0);
}
