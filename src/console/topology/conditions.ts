// Says what a binding asks of a message, which depends on the type of its exchange.
import type { Binding, Exchange, Table } from '../api/types.ts';
import { nameText } from '../components/format.ts';
import { literalOf } from '../components/values.ts';

export const keyText = (key: string): string => (key === '' ? '(empty key)' : nameText(key));

/** A delayed exchange routes as the type in its `x-delayed-type`. */
export function routingTypeOf({ type, arguments: given }: Pick<Exchange, 'type' | 'arguments'>): string {
  return type === 'x-delayed-message' ? String(given['x-delayed-type']) : type;
}

/** Returns undefined if the exchange ignores both the binding's key and its arguments. */
export function conditionOf({ routing_key: key, arguments: given }: Binding, routingType: string): string | undefined {
  switch (routingType) {
    case 'direct':
    case 'topic':
      return keyText(key);
    case 'headers':
      return headersConditionOf(given);
    case 'x-consistent-hash':
      return `weight ${key}`;
    default:
      return undefined;
  }
}

function headersConditionOf(given: Table): string {
  const mode = String(given['x-match'] ?? 'all');
  const needsAll = mode.startsWith('all');
  const tests = Object.entries(given)
    .filter(([name]) => (mode.endsWith('-with-x') ? name !== 'x-match' : !name.startsWith('x-')))
    .map(([name, value]) => (value === null ? `has ${nameText(name)}` : `${nameText(name)} = ${literalOf(value)}`));
  return tests.join(needsAll ? ' and ' : ' or ') || (needsAll ? '(every message)' : '(no message)');
}
