// How policies combine with each other and with a queue's arguments.
import { type FieldTable, field, integerOf, stringOf } from '../../message/field.ts';
import type { QueueType } from './queue-types.ts';

export type PolicyDefinition = Readonly<Record<string, unknown>>;

/** The policies that match one queue or exchange, and their merged definition. */
export interface AppliedPolicy {
  readonly name: string | undefined;
  readonly operatorName: string | undefined;
  readonly definition: PolicyDefinition;
}

export const NO_POLICY: AppliedPolicy = { name: undefined, operatorName: undefined, definition: {} };

/** A negative limit means unlimited. */
function stricter(a: number, b: number): number {
  return a < 0 || b < 0 ? Math.max(a, b) : Math.min(a, b);
}

export function mergeDefinitions(user: PolicyDefinition, operator: PolicyDefinition): PolicyDefinition {
  const merged = { ...user };
  for (const [key, value] of Object.entries(operator)) {
    const other = user[key];
    merged[key] = typeof value === 'number' && typeof other === 'number' ? stricter(value, other) : value;
  }
  return merged;
}

/**
 * Merges a policy into queue arguments. The stricter of two limits wins; otherwise the argument does, except for the
 * keys in `policyWins`.
 */
export function withPolicy(given: FieldTable, definition: PolicyDefinition, type: QueueType): FieldTable {
  const merged = new Map(given);
  for (const [key, value] of Object.entries(definition)) {
    const argument = type.policyWins.includes(key) ? undefined : given.get(`x-${key}`);
    if (typeof value === 'number') {
      merged.set(`x-${key}`, field.long(stricter(value, integerOf(argument) ?? value)));
    } else if (typeof value === 'string' && stringOf(argument) === undefined) {
      merged.set(`x-${key}`, field.string(value));
    }
  }
  return merged;
}
