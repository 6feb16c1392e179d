// How a recording shows values, frames and messages.
import { createHash } from 'node:crypto';
import { nameOf, readDescriptor, type TypeName } from '../../../src/message/amqp10/composite.ts';
import { Decoder } from '../../../src/message/amqp10/decoder.ts';
import { textOf, type Value } from '../../../src/message/amqp10/value.ts';
import { FIELD_NAMES } from './wire.ts';

const MAX_SHOWN_BYTES = 80;
/** The values of these keys differ from one broker, or one run, to the next. */
const VARYING = /^(first-time|last-time|leader|replicas|cluster_name|node|copyright|information|platform)$/;
const GENERALISED: [RegExp, string][] = [
  // These refusals quote Erlang's terms.
  [
    /^(Attach refused|Dynamic \w+ not supported|Outcomes not supported|bad value for 'x-cc'|bad \w+ (property|field)|invalid arg '.*?'|delivery-id of continuation transfer).*/s,
    '$1 …',
  ],
  // Each broker has its own hash, and its own choice among the encodings of a value.
  [/;args=[\w-]+$/, ';args=HASH'],
  [/^message size \(\d+/, 'message size (N'],
];

function show(value: Value): string {
  if (value === null) return 'null';
  switch (value.type) {
    case 'boolean':
    case 'uint':
      return String(value.value);
    case 'string':
      return JSON.stringify(GENERALISED.reduce((text, [pattern, form]) => text.replace(pattern, form), value.value));
    case 'symbol':
      return `:${value.value}`;
    case 'binary':
    case 'uuid':
    case 'opaque':
      return `${value.type}(${showBytes(value.value)})`;
    case 'list':
    case 'array':
      return `${value.type}[${value.value.map(show).join(' ')}]`;
    case 'map': {
      const pairs = value.value.map(
        ([key, each]) => `${show(key)}=${VARYING.test(textOf(key) ?? '') ? each?.type : show(each)}`,
      );
      return `{${pairs.sort().join(' ')}}`;
    }
    case 'described':
      return showDescribed(nameOf(value.descriptor), value.value, show(value.descriptor));
    default:
      return `${value.type}(${value.value})`;
  }
}

function showDescribed(name: TypeName | undefined, value: Value, unknown = '?'): string {
  if (!name || value?.type !== 'list' || name.startsWith('amqp-')) return `${name ?? unknown}(${show(value)})`;
  return `${name}(${showFields(name, value.value)})`;
}

export function showFields(name: TypeName, values: readonly Value[], hidden: readonly string[] = []): string {
  const names = FIELD_NAMES[name] ?? [];
  return values
    .flatMap((value, at) => (value === null || hidden.includes(names[at]) ? [] : `${names[at]}=${show(value)}`))
    .join(' ');
}

export function showMessage(bytes: Buffer): string {
  const decoder = new Decoder(bytes);
  const sections: string[] = [];
  while (decoder.remaining > 0) {
    const name = readDescriptor(decoder);
    if (name === 'data')
      sections.push(`data(${showBytes(bytes.subarray(decoder.skip(decoder.size(decoder.octet())), decoder.offset))})`);
    else sections.push(showDescribed(name, decoder.value()));
  }
  return sections.join(' ');
}

function showBytes(bytes: Buffer): string {
  if (bytes.length > MAX_SHOWN_BYTES)
    return `${bytes.length} bytes, ${createHash('sha256').update(bytes).digest('hex').slice(0, 8)}`;
  return /^[ -~]*$/.test(bytes.toString('latin1')) ? `'${bytes}'` : bytes.toString('hex');
}
