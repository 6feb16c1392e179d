/** A value in a field table, tagged with its wire type so that it is written as it was read. */
export type Field =
  | { type: 't'; value: boolean }
  | { type: 'b' | 'B' | 's' | 'u' | 'I' | 'i'; value: number }
  | { type: 'l'; value: bigint }
  | { type: 'f' | 'd'; value: number }
  | { type: 'D'; value: { scale: number; digits: number } }
  | { type: 'S'; value: string }
  | { type: 'x'; value: Buffer }
  | { type: 'A'; value: Field[] }
  | { type: 'T'; value: bigint }
  | { type: 'F'; value: FieldTable }
  | { type: 'V'; value: null };

export type FieldTable = ReadonlyMap<string, Field>;

export const EMPTY_TABLE: FieldTable = new Map();

/** What RabbitMQ calls each type in its error texts. */
export const TYPE_NAMES: Record<Field['type'], string> = {
  t: 'bool',
  b: 'byte',
  B: 'unsignedbyte',
  s: 'short',
  u: 'unsignedshort',
  I: 'signedint',
  i: 'unsignedint',
  l: 'long',
  f: 'float',
  d: 'double',
  D: 'decimal',
  S: 'longstr',
  x: 'binary',
  A: 'array',
  T: 'timestamp',
  F: 'table',
  V: 'void',
};

export const field = {
  boolean: (value: boolean): Field => ({ type: 't', value }),
  long: (value: number): Field => ({ type: 'l', value: BigInt(value) }),
  string: (value: string): Field => ({ type: 'S', value }),
  array: (value: Field[]): Field => ({ type: 'A', value }),
  timestamp: (seconds: number): Field => ({ type: 'T', value: BigInt(seconds) }),
  table: (value: FieldTable): Field => ({ type: 'F', value }),
};

export function tableOf(fields: Record<string, Field>): FieldTable {
  return new Map(Object.entries(fields));
}

/** The value of an integer of any width. */
export function integerOf(field: Field | undefined): number | undefined {
  switch (field?.type) {
    case 'b':
    case 'B':
    case 's':
    case 'u':
    case 'I':
    case 'i':
    case 'l':
      return Number(field.value);
    default:
      return undefined;
  }
}

export function stringOf(field: Field | undefined): string | undefined {
  return field?.type === 'S' ? field.value : undefined;
}

/** The strings of an array; other elements are skipped. */
export function stringsOf(field: Field | undefined): string[] {
  return field?.type === 'A' ? field.value.flatMap((element) => stringOf(element) ?? []) : [];
}

/** Formats a value for an error text. */
export function showField(field: Field): string {
  switch (field.type) {
    case 'f':
    case 'd':
      return Number.isInteger(field.value) ? field.value.toFixed(1) : String(field.value);
    case 'D':
      return String(field.value.digits / 10 ** field.value.scale);
    case 'A':
      return `[${field.value.map(showField).join(',')}]`;
    case 'F':
      return `{${[...field.value].map(([name, value]) => `${name}:${showField(value)}`).join(',')}}`;
    case 'V':
      return 'undefined';
    default:
      return String(field.value);
  }
}
