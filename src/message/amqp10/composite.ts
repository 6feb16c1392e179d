// The types that the specification defines on top of lists and maps: performatives, outcomes, termini and sections.
import { syntaxError } from '../errors.ts';
import type { Decoder } from './decoder.ts';
import { amqp, Code, type Pair, textOf, type Value } from './value.ts';

export const DESCRIPTORS = {
  open: 0x10,
  begin: 0x11,
  attach: 0x12,
  flow: 0x13,
  transfer: 0x14,
  disposition: 0x15,
  detach: 0x16,
  end: 0x17,
  close: 0x18,
  error: 0x1d,
  received: 0x23,
  accepted: 0x24,
  rejected: 0x25,
  released: 0x26,
  modified: 0x27,
  source: 0x28,
  target: 0x29,
  'delete-on-close': 0x2b,
  coordinator: 0x30,
  'sasl-mechanisms': 0x40,
  'sasl-init': 0x41,
  'sasl-outcome': 0x44,
  header: 0x70,
  'delivery-annotations': 0x71,
  'message-annotations': 0x72,
  properties: 0x73,
  'application-properties': 0x74,
  data: 0x75,
  'amqp-sequence': 0x76,
  'amqp-value': 0x77,
  footer: 0x78,
  'properties-filter': 0x173,
  'application-properties-filter': 0x174,
  'sql-filter': 0x120,
} as const;

export type TypeName = keyof typeof DESCRIPTORS;

const NAMES = new Map<number | string, TypeName>();
for (const name of Object.keys(DESCRIPTORS) as TypeName[]) NAMES.set(DESCRIPTORS[name], name).set(name, name);

/** A descriptor is a number, or a symbol such as `amqp:open:list`. Returns undefined for an unknown one. */
export function nameOf(descriptor: Value): TypeName | undefined {
  if (descriptor?.type === 'ulong') return NAMES.get(Number(descriptor.value));
  const [domain, name = ''] = textOf(descriptor)?.split(':', 2) ?? [];
  return domain === 'amqp' ? NAMES.get(name) : undefined;
}

/** Reads a described value up to the end of its descriptor. */
export function readDescriptor(decoder: Decoder): TypeName | undefined {
  if (decoder.octet() !== Code.described) throw syntaxError('expected a described type');
  if (decoder.buffer[decoder.offset] === Code.ulong8) return NAMES.get(decoder.short() & 0xff);
  return nameOf(decoder.value());
}

export function described(name: TypeName, value: Value): Value {
  return { type: 'described', descriptor: amqp.ulong(DESCRIPTORS[name]), value };
}

/** Null fields at the end are left out. */
export function composite(name: TypeName, fields: readonly Value[] = []): Value {
  return described(name, amqp.list(fields.slice(0, fields.findLastIndex((field) => field !== null) + 1)));
}

/** The fields of a composite, by position. One that is absent is undefined, and one of a wrong type is refused. */
export class Fields {
  readonly values: readonly Value[];

  constructor(
    readonly name: TypeName | undefined,
    list: Value,
  ) {
    if (list?.type !== 'list') throw syntaxError(`${name ?? 'a composite type'} must be a list`);
    this.values = list.value;
  }

  at(index: number): Value {
    return this.values[index] ?? null;
  }

  /** The caller would otherwise have to refuse an absent field itself. */
  required<Result>(value: Result | undefined, field: string): Result {
    if (value === undefined) throw syntaxError(`${this.name} has no ${field}`);
    return value;
  }

  /** An unsigned number of any width. */
  number(index: number): number | undefined {
    const field = this.at(index);
    if (field?.type === 'uint' || field?.type === 'ubyte' || field?.type === 'ushort') return field.value;
    return field?.type === 'ulong' && field.value < 2n ** 32n ? Number(field.value) : this.absent(index, 'a number');
  }

  boolean(index: number): boolean | undefined {
    const field = this.at(index);
    return field?.type === 'boolean' ? field.value : this.absent(index, 'a boolean');
  }

  text(index: number): string | undefined {
    return textOf(this.at(index)) ?? this.absent(index, 'text');
  }

  binary(index: number): Buffer | undefined {
    const field = this.at(index);
    return field?.type === 'binary' ? field.value : this.absent(index, 'binary');
  }

  pairs(index: number): readonly Pair[] {
    const field = this.at(index);
    return field?.type === 'map' ? field.value : (this.absent(index, 'a map') ?? []);
  }

  /** A field that may hold one symbol or several. */
  symbols(index: number): string[] {
    const field = this.at(index);
    return (field?.type === 'array' ? field.value : [field]).flatMap((element) => textOf(element) ?? []);
  }

  composite(index: number): Fields | undefined {
    const field = this.at(index);
    if (field?.type !== 'described') return this.absent(index, 'a described type');
    return new Fields(nameOf(field.descriptor), field.value);
  }

  private absent(index: number, wanted: string): undefined {
    const field = this.at(index);
    if (field) throw syntaxError(`field ${index + 1} of ${this.name} must be ${wanted}, and is of type ${field.type}`);
    return undefined;
  }
}
