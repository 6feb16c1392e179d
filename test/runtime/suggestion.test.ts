import { expect, test } from 'vitest';
import { didYouMean } from '../../src/runtime/suggestion.ts';

test.each([
  ['list_usrs', ['list_vhosts', 'list_user', 'list_users'], 'list_users'],
  ['autoDelete', ['durable', 'auto_delete'], 'auto_delete'],
  ['TYPE', ['type'], 'type'],
  ['job', ['log', ''], undefined],
  ['x'.repeat(1_000_000), ['x'], undefined],
])('case %# suggests the nearest name, if one is near', (given, known, meant) => {
  expect(didYouMean(given, known)).toBe(meant ? ` Did you mean '${meant}'?` : '');
});
