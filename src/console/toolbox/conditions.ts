// Writes conditions of the broker's filter.
import { BASE64_PREFIX } from '../components/values.ts';

/** The broker cuts a group's value after this many characters. */
const MAX_VALUE_CHARS = 256;

const AGE_GROUPS: Record<string, string[]> = {
  'under a minute': ['age<1m'],
  'a minute to an hour': ['age>=1m', 'age<1h'],
  'an hour to a day': ['age>=1h', 'age<1d'],
  'over a day': ['age>=1d'],
};

/** Without quotes, a value also matches the number or the boolean that is written so. */
export const equalTo = (field: string, value: string): string =>
  `${field}=${/^[\w.:@/+-]+$/.test(value) ? value : JSON.stringify(value)}`;

/** Returns undefined for a group that no filter selects exactly: a list, a table, or bytes that are not UTF-8. */
export function conditionsOfGroup(field: string, value: string | null): string[] | undefined {
  if (value === null) return [`${field}!~""`];
  if (field === 'age') return AGE_GROUPS[value];
  if (value === '{…}' || value.startsWith(BASE64_PREFIX) || (field !== 'body' && /^\[.*\]$/s.test(value)))
    return undefined;
  if (value.length <= MAX_VALUE_CHARS) return [equalTo(field, value)];
  const start = value.slice(0, MAX_VALUE_CHARS).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return [`${field}~${JSON.stringify(`(?s)^${start}.`)}`];
}

/** The value of the query parameter `where`. */
export const whereOf = (conditions: string[]): string => [...new Set(conditions)].join('\n');
