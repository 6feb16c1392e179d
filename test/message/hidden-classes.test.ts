import { setFlagsFromString } from 'node:v8';
import { expect, test } from 'vitest';
import { draftMessage } from '../../src/message/admission.ts';
import { deadLetterOf } from '../../src/message/deaths.ts';
import { withFields } from '../../src/message/message.ts';

setFlagsFromString('--allow-natives-syntax');
const haveSameClass = new Function('a', 'b', 'return %HaveSameMap(a, b)');
const death = { queue: 'q', reason: 'rejected', route: { exchange: '', routingKey: 'dead' }, failures: 1 } as const;

test.each([
  ['copies with a further field', (message) => withFields(message, { failures: 0 })],
  ['dead letters', (message) => deadLetterOf({ ...death, message }, 0, false).message],
])('%s share a hidden class', (_, copyOf) => {
  const copies = Array.from({ length: 100 }, () => copyOf(draftMessage('', 'q', {})));

  expect(haveSameClass(copies.at(-1), copies.at(-2))).toBe(true);
});
