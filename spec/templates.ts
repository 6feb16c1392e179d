import { type FieldSpec, type MethodSpec, methodSpecs, spec, type WireType } from './spec.ts';

const TYPESCRIPT_TYPES: Record<WireType, string> = {
  bit: 'boolean',
  octet: 'number',
  short: 'number',
  long: 'number',
  longlong: 'number',
  timestamp: 'bigint',
  shortstr: 'string',
  longstr: 'string',
  bytes: 'Buffer',
  table: 'FieldTable',
};

const hex = (id: number): string => `0x${id.toString(16).padStart(8, '0')}`;
const inUse = (fields: FieldSpec[]): FieldSpec[] => fields.filter((field) => !field.reserved);
const constants = (values: Record<string, number>): string =>
  Object.entries(values)
    .map(([name, value]) => `  ${name}: ${value},`)
    .join('\n');

/** Neighbouring bits share an octet, so they form one slot on the wire. */
function slots(fields: FieldSpec[]): (FieldSpec | FieldSpec[])[] {
  const result: (FieldSpec | FieldSpec[])[] = [];
  for (const field of fields) {
    const last = result.at(-1);
    if (field.type !== 'bit') result.push(field);
    else if (Array.isArray(last)) last.push(field);
    else result.push([field]);
  }
  return result;
}

function methodType({ name, fields }: MethodSpec): string {
  const members = inUse(fields).map((field) => `; ${field.name}: ${TYPESCRIPT_TYPES[field.type]}`);
  return `  | { name: '${name}'${members.join('')} }`;
}

function decoder({ name, id, fields, hasContent }: MethodSpec): string {
  const lines: string[] = [];
  const members = [`name: '${name}'`];
  for (const slot of slots(fields)) {
    if (Array.isArray(slot)) {
      lines.push(inUse(slot).length > 0 ? 'const bits = reader.octet();' : 'reader.octet();');
      members.push(...inUse(slot).map((bit) => `${bit.name}: (bits & ${1 << slot.indexOf(bit)}) !== 0`));
    } else if (slot.reserved) {
      lines.push(`reader.${slot.type}();`);
    } else if (slot.type === 'table') {
      lines.push('const table = readTable(reader);');
      members.push(`${slot.name}: table`);
    } else {
      // RabbitMQ requires UTF-8 everywhere except in the methods that carry a message.
      const read = `reader.${slot.type}()`;
      lines.push(`const ${slot.name} = ${slot.type === 'shortstr' && !hasContent ? `checkUtf8(${read})` : read};`);
      members.push(slot.name);
    }
  }
  lines.push(`return { ${members.join(', ')} };`);
  return `    case ${hex(id)}: {\n${lines.map((line) => `      ${line}\n`).join('')}    }`;
}

function encodeSlot(slot: FieldSpec | FieldSpec[]): string {
  if (Array.isArray(slot)) {
    const bits = inUse(slot).map((bit) => `(method.${bit.name} ? ${1 << slot.indexOf(bit)} : 0)`);
    return `writer.octet(${bits.join(' | ') || 0});`;
  }
  if (slot.reserved) return `writer.${slot.type}(${slot.type === 'short' ? 0 : "''"});`;
  if (slot.type === 'table') return `writeTable(writer, method.${slot.name});`;
  return `writer.${slot.type}(method.${slot.name});`;
}

function encoder({ name, id, fields }: MethodSpec): string {
  const lines = [`writer.long(${hex(id)});`, ...slots(fields).map(encodeSlot), 'return;'];
  return `    case '${name}':\n${lines.map((line) => `      ${line}`).join('\n')}`;
}

/** These methods come once for each message. They are tried first, in functions small enough for V8 to inline. */
const FREQUENT_IN = ['basic.publish', 'basic.ack'];
const FREQUENT_OUT = ['basic.deliver'];
const among = (names: string[]): MethodSpec[] => methodSpecs.filter(({ name }) => names.includes(name));
const besides = (names: string[]): MethodSpec[] => methodSpecs.filter(({ name }) => !names.includes(name));

const properties = Object.entries(spec.properties);

const CODEC = 'protocols/amqp091/codec/generated';
/** The path from the generated codec to `src/message`. */
const MESSAGE = '../../../../message';

const sources: Record<string, string> = {
  [`${CODEC}/protocol.ts`]: `import type { FieldTable } from '${MESSAGE}/field.ts';

export const FrameType = {
${constants(spec.frameTypes)}
} as const;

export const ReplyCode = {
${constants(spec.replyCodes)}
} as const;

export type Method =
${methodSpecs.map(methodType).join('\n')};

export type MethodName = Method['name'];
export type MethodOf<Name extends MethodName> = Extract<Method, { name: Name }>;

/** The class id in the high 16 bits and the method id in the low 16, as on the wire. */
export const METHOD_IDS: Record<MethodName, number> = {
${methodSpecs.map(({ name, id }) => `  '${name}': ${hex(id)},`).join('\n')}
};
`,
  'message/generated/properties.ts': `import type { FieldTable } from '../field.ts';

export interface Properties {
${properties.map(([name, type]) => `  ${name}?: ${TYPESCRIPT_TYPES[type]} | undefined;`).join('\n')}
}

/** In wire order. */
export const PROPERTIES = [
${properties.map(([name, type], index) => `  { name: '${name}', type: '${type}', flag: ${0x8000 >> index} },`).join('\n')}
] as const;
`,
  [`${CODEC}/decode.ts`]: `import type { Reader } from '${MESSAGE}/reader.ts';
import { readTable } from '${MESSAGE}/table.ts';
import { checkUtf8 } from '../protocol-error.ts';
import type { Method } from './protocol.ts';

/** Returns nothing for an id that names no method. */
export function readMethodFields(id: number, reader: Reader): Method | undefined {
  switch (id) {
${among(FREQUENT_IN).map(decoder).join('\n')}
    default:
      return readRareFields(id, reader);
  }
}

function readRareFields(id: number, reader: Reader): Method | undefined {
  switch (id) {
${besides(FREQUENT_IN).map(decoder).join('\n')}
    default:
      return undefined;
  }
}
`,
  [`${CODEC}/encode.ts`]: `import { writeTable } from '${MESSAGE}/table.ts';
import type { Writer } from '${MESSAGE}/writer.ts';
import type { Method } from './protocol.ts';

export function writeMethod(writer: Writer, method: Method): void {
  switch (method.name) {
${among(FREQUENT_OUT).map(encoder).join('\n')}
    default:
      writeRareMethod(writer, method);
  }
}

function writeRareMethod(writer: Writer, method: Method): void {
  switch (method.name) {
${besides(FREQUENT_OUT).map(encoder).join('\n')}
  }
}
`,
};

export function generatedFiles(): [URL, string][] {
  return Object.entries(sources).map(([name, source]) => [
    new URL(`../src/${name}`, import.meta.url),
    `// Generated from spec/amqp.json by \`npm run generate\`. Do not edit.\n${source}`,
  ]);
}
