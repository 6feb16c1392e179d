// RabbitMQ ignores what it does not know in definitions, so a misspelt `arguments` gives a queue without any.
import { didYouMean } from '../../runtime/suggestion.ts';
import { isObject } from './shapes.ts';

const MAX_MISTAKES = 20;
const MAX_NAME_SHOWN = 60;

/** Fields that RabbitMQ exports, and that mean nothing on import. */
const EXPORTED: Record<string, readonly string[]> = {
  queues: ['type', 'exclusive', 'node'],
  exchanges: ['policy', 'user_who_performed_action'],
  bindings: ['properties_key'],
};

/** Describes the unknown sections and fields, each once. `fields` has the known ones, by section. */
export function mistakesIn(json: Record<string, unknown>, fields: ReadonlyMap<string, string[]>): string[] {
  const mistakes: string[] = [];
  for (const [section, items] of Object.entries(json)) {
    if (!Array.isArray(items) || !items.some(isObject)) continue;
    const known = fields.get(section);
    for (const mistake of known
      ? unknownFields(section, items, known)
      : [ignored('The section', section, [...fields.keys()])]) {
      if (mistakes.push(mistake) === MAX_MISTAKES) return mistakes;
    }
  }
  return mistakes;
}

function* unknownFields(section: string, items: object[], known: string[]): Generator<string> {
  const seen = new Set([...known, ...(EXPORTED[section] ?? [])]);
  for (const [index, item] of items.entries()) {
    for (const field of Object.keys(item)) {
      if (!seen.has(field)) yield ignored(`${section}[${index}]: the field`, field, known);
      seen.add(field);
    }
  }
}

function ignored(subject: string, name: string, known: string[]): string {
  const shown = name.slice(0, MAX_NAME_SHOWN);
  const suggestion = didYouMean(shown, known);
  return `${subject} '${shown}' is left out${suggestion && `.${suggestion}`}`;
}
