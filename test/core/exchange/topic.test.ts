import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Routable } from '../../../src/core/exchange/router.ts';
import { TopicRouter } from '../../../src/core/exchange/topic.ts';
import { EMPTY_TABLE } from '../../../src/message/field.ts';

const wordsOf = (key: string) => (key === '' ? [] : key.split('.'));

/** A slow reference implementation of topic matching. */
function matches([first, ...pattern]: string[], key: string[]): boolean {
  if (first === undefined) return key.length === 0;
  if (first === '#') return [...key, ''].some((_, skipped) => matches(pattern, key.slice(skipped)));
  return key.length > 0 && (first === '*' || first === key[0]) && matches(pattern, key.slice(1));
}

function routed(router: TopicRouter<string>, key: string): string[] {
  const targets: string[] = [];
  router.route({ keys: [key] } as unknown as Routable, targets);
  return targets.sort();
}

const routeOf = (pattern: string) => ({ routingKey: pattern, arguments: EMPTY_TABLE, target: pattern });
const key = fc.array(fc.constantFrom('a', 'b', '', '*', '#'), { maxLength: 5 }).map((words) => words.join('.'));

test('the trie agrees with the definition, as bindings come and go', () => {
  fc.assert(
    fc.property(fc.uniqueArray(key), fc.array(key, { minLength: 5 }), (patterns, keys) => {
      const router = new TopicRouter<string>();
      const routes = patterns.map(routeOf);
      for (const route of routes) router.add(route);
      while (routes.length > 0) {
        for (const published of keys) {
          const expected = routes.filter(({ target }) => matches(wordsOf(target), wordsOf(published)));
          expect(routed(router, published)).toEqual(expected.map(({ target }) => target).sort());
        }
        router.remove(routes.shift() as (typeof routes)[number]);
      }
    }),
  );
});

test('a pattern that would take a backtracking matcher for ever is answered', () => {
  const router = new TopicRouter<string>();
  const pattern = `${'#.a.'.repeat(60)}b`;
  router.add(routeOf(pattern));

  expect(routed(router, `${'a.'.repeat(126)}c`)).toEqual([]);
  expect(routed(router, `${'a.'.repeat(126)}b`)).toEqual([pattern]);
});
