import fc from 'fast-check';
import { expect, test } from 'vitest';
import { literally, MAX_PATTERN_LENGTH, Pattern } from '../../../src/runtime/pattern/pattern.ts';

const ATOMS = ['a', 'b', 'B', '.', '\\.', '[ab]', '[^a]', '[a-c.]', '\\w', '\\W', '\\d', '\\x61'];
const REPEATS = ['*', '+', '?', '*?', '+?', '{2}', '{0,2}', '{2,}'];

const { source: sources } = fc.letrec<Record<'source' | 'term' | 'atom', string>>((tie) => {
  const group = (...openers: string[]) =>
    fc.tuple(fc.constantFrom(...openers), tie('source')).map(([opener, inner]) => `${opener}${inner})`);
  const depth = { maxDepth: 3, depthIdentifier: 'groups' };
  const way = fc.array(tie('term'), { maxLength: 3 }).map((terms) => terms.join(''));
  return {
    source: fc.array(way, { minLength: 1, maxLength: 2 }).map((ways) => ways.join('|')),
    term: fc.oneof(
      depth,
      fc.constantFrom(...ATOMS, '^', '$', '\\b', '\\B'),
      fc.tuple(tie('atom'), fc.constantFrom(...REPEATS)).map((parts) => parts.join('')),
      group('(', '(?=', '(?!', '(?<=', '(?<!'),
    ),
    atom: fc.oneof(depth, fc.constantFrom(...ATOMS), group('(', '(?:')),
  };
});
const texts = fc.string({ unit: fc.constantFrom(...'aabbAc.1'), maxLength: 6 });

test("a pattern matches what JavaScript's RegExp matches", () => {
  const outcomes = { matched: 0, missed: 0 };
  const agrees = (inner: string, isAnchored: boolean, ignoresCase: boolean, samples: string[]) => {
    const source = isAnchored ? `^(?:${inner})$` : inner;
    const [ours, theirs] = [
      new Pattern(ignoresCase ? `(?i)${source}` : source),
      new RegExp(source, ignoresCase ? 'i' : ''),
    ];
    const results = samples.map((text) => ours.matches(text));
    for (const result of results) outcomes[result ? 'matched' : 'missed']++;
    expect(results).toEqual(samples.map((text) => theirs.test(text)));
  };

  fc.assert(fc.property(sources, fc.boolean(), fc.boolean(), fc.array(texts, { minLength: 8 }), agrees), {
    numRuns: 1000,
  });

  expect(Math.min(outcomes.matched, outcomes.missed)).toBeGreaterThan(1000);
});

test('any text matches itself, taken literally', () => {
  const matchesItself = (text: string) => {
    const pattern = new Pattern(`^${literally(text)}$`);
    return pattern.matches(text) && !pattern.matches(`${text}x`);
  };
  fc.assert(fc.property(fc.string(), matchesItself));
});

test.each([
  ['^(?!amq\\.).*', 'orders', 'amq.gen-1'],
  ['(?<!\\.dead)$', 'orders', 'orders.dead'],
  ['^(amq\\.gen.*|amq\\.default)$', 'amq.default', 'amq.direct'],
  ['\\Aorders\\z', 'orders', 'orders2'],
  ['(?i)^ORDERS', 'orders', 'my-orders'],
  ['^caf.$', 'café', 'cafés'],
])('%s matches %s and not %s', (source, hit, miss) => {
  const pattern = new Pattern(source);
  expect([pattern.matches(hit), pattern.matches(miss)]).toEqual([true, false]);
});

test.each([
  ['(a', 'Unterminated group'],
  ['*', 'Nothing to repeat'],
  ['a++', 'Nothing to repeat'],
  ['(a)\\1', 'back-references are not supported'],
  ['(?i:a)', 'only a leading (?i)'],
  ['(?>a)', 'Invalid group'],
  ['[[:alpha:]]', '[:alpha: is not supported'],
  ['\\p{L}', '\\p is not supported'],
  ['\\Qa.b\\E', '\\Q is not supported'],
  ['\\x{41}', '\\x is not supported'],
  ['[^]a]', '[^] is not supported'],
  ['(a{1000}){1000}', 'more than 16384 parts'],
  ['(){999999999}', 'more than 16384 parts'],
])('%s is refused: %s', (source, cause) => {
  expect(() => new Pattern(source)).toThrow(cause);
});

test('a pattern may be neither too long nor too deep', () => {
  const nested = (depth: number) => `${'('.repeat(depth)}${')'.repeat(depth)}`;

  expect(new Pattern('a'.repeat(MAX_PATTERN_LENGTH)).matches('a')).toBe(false);
  expect(() => new Pattern('a'.repeat(MAX_PATTERN_LENGTH + 1))).toThrow('longer than the limit');
  for (const depth of [65, 4000]) expect(() => new Pattern(nested(depth))).toThrow('deep');
});

// A backtracking engine would outlast the test's time limit by ages.
test.each([
  '(a+)+$',
  '^(a|a)*$',
  '^(a*)*b',
  '^(.*a){30}$',
  '^(?=(a+)+$)',
  '(?<=^b(a+)+)!',
  `^${'('.repeat(60)}a${')*'.repeat(60)}$`,
])('%s gives its answer for the longest name', (source) => {
  expect(new Pattern(source).matches(`${'a'.repeat(254)}!`)).toBe(false);
});
