// The type system of AMQP 1.0.

type Small = 'ubyte' | 'ushort' | 'uint' | 'byte' | 'short' | 'int' | 'float' | 'double';

export type Pair = readonly [key: Value, value: Value];

/** A value, tagged with its type so that it is written as the type that it was read as. */
export type Value =
  | null
  | { readonly type: 'boolean'; readonly value: boolean }
  | { readonly type: Small; readonly value: number }
  | { readonly type: 'ulong' | 'long' | 'timestamp'; readonly value: bigint }
  | { readonly type: 'string' | 'symbol'; readonly value: string }
  | { readonly type: 'binary' | 'uuid'; readonly value: Buffer }
  | { readonly type: 'list'; readonly value: readonly Value[] }
  | { readonly type: 'map'; readonly value: readonly Pair[] }
  /** `encoded` keeps the type of the elements, which an empty array has too. */
  | { readonly type: 'array'; readonly value: readonly Value[]; readonly encoded: Buffer }
  /** A character or a decimal, which the broker only passes on. The value is its encoding. */
  | { readonly type: 'opaque'; readonly value: Buffer }
  | { readonly type: 'described'; readonly descriptor: Value; readonly value: Value };

/** The first byte of each encoding. */
export const Code = {
  described: 0x00,
  null: 0x40,
  true: 0x41,
  false: 0x42,
  uint0: 0x43,
  ulong0: 0x44,
  list0: 0x45,
  ubyte: 0x50,
  byte: 0x51,
  uint8: 0x52,
  ulong8: 0x53,
  int8: 0x54,
  long8: 0x55,
  boolean: 0x56,
  ushort: 0x60,
  short: 0x61,
  uint: 0x70,
  int: 0x71,
  float: 0x72,
  char: 0x73,
  decimal32: 0x74,
  ulong: 0x80,
  long: 0x81,
  double: 0x82,
  timestamp: 0x83,
  decimal64: 0x84,
  decimal128: 0x94,
  uuid: 0x98,
  binary8: 0xa0,
  string8: 0xa1,
  symbol8: 0xa3,
  binary: 0xb0,
  string: 0xb1,
  symbol: 0xb3,
  list8: 0xc0,
  map8: 0xc1,
  list: 0xd0,
  map: 0xd1,
  array8: 0xe0,
  array: 0xf0,
} as const;

const TRUE: Value = { type: 'boolean', value: true };
const FALSE: Value = { type: 'boolean', value: false };

/** Each of these makes null of undefined. */
export const amqp = {
  boolean: (value: boolean): Value => (value ? TRUE : FALSE),
  ubyte: (value?: number): Value => (value === undefined ? null : { type: 'ubyte', value }),
  ushort: (value: number): Value => ({ type: 'ushort', value }),
  uint: (value?: number): Value => (value === undefined ? null : { type: 'uint', value }),
  ulong: (value: number): Value => ({ type: 'ulong', value: BigInt(value) }),
  timestamp: (ms: number): Value => ({ type: 'timestamp', value: BigInt(Math.floor(ms)) }),
  string: (value?: string): Value => (value === undefined ? null : { type: 'string', value }),
  symbol: (value?: string): Value => (value === undefined ? null : { type: 'symbol', value }),
  binary: (value?: Buffer): Value => (value === undefined ? null : { type: 'binary', value }),
  list: (value: readonly Value[]): Value => ({ type: 'list', value }),
  map: (value: readonly Pair[]): Value => ({ type: 'map', value }),
};

/** A map whose keys are strings or symbols. */
export function mapOf(keyType: 'string' | 'symbol', entries: Readonly<Record<string, Value>>): Value {
  return amqp.map(Object.entries(entries).map(([key, value]) => [amqp[keyType](key), value]));
}

/** The text of a string or a symbol. */
export function textOf(value: Value | undefined): string | undefined {
  return value?.type === 'string' || value?.type === 'symbol' ? value.value : undefined;
}

export function lookUp(pairs: readonly Pair[], name: string): Value | undefined {
  for (const [key, value] of pairs) if (textOf(key) === name) return value;
  return undefined;
}
