import { readFileSync } from 'node:fs';

export type WireType =
  'bit' | 'octet' | 'short' | 'long' | 'longlong' | 'timestamp' | 'shortstr' | 'longstr' | 'bytes' | 'table';

type Fields = Record<string, WireType>;

interface Spec {
  frameTypes: Record<string, number>;
  replyCodes: Record<string, number>;
  properties: Fields;
  classes: Record<string, { id: number; methods: Record<string, { id: number; content?: true; fields: Fields }> }>;
}

export interface FieldSpec {
  name: string;
  type: WireType;
  reserved: boolean;
}

export interface MethodSpec {
  name: string;
  /** The class id in the high 16 bits and the method id in the low 16, as on the wire. */
  id: number;
  hasContent: boolean;
  fields: FieldSpec[];
}

export const spec: Spec = JSON.parse(readFileSync(new URL('amqp.json', import.meta.url), 'utf8'));

export const methodSpecs: MethodSpec[] = Object.entries(spec.classes).flatMap(([className, { id, methods }]) =>
  Object.entries(methods).map(([methodName, method]) => ({
    name: `${className}.${methodName}`,
    id: (id << 16) | method.id,
    hasContent: method.content ?? false,
    fields: Object.entries(method.fields).map(([name, type]) => ({ name, type, reserved: name.startsWith('_') })),
  })),
);
