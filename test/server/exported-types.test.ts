import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const TYPE_CLAUSE = /^(import|export) type (\*|\{[^}]*\}) from '([^']+)'/gm;

/** The types that a file imports or passes on, each with the file that it comes from. */
function typesIn(file: URL, wantedVerb: string) {
  return [...readFileSync(file, 'utf8').matchAll(TYPE_CLAUSE)].flatMap(([, verb, clause, path]) => {
    const source = new URL(path, file);
    const names = clause.match(/\w+/g) ?? readFileSync(source, 'utf8').match(/(?<=^export (interface|type) )\w+/gm);
    return verb === wantedVerb ? names.map((name) => ({ name, source })) : [];
  });
}

test.each(['index.ts', 'testing/index.ts'])('%s exports every type that its types are built from', (entry) => {
  const exported = typesIn(new URL(`../../src/server/${entry}`, import.meta.url), 'export');
  const used = exported.flatMap(({ source }) => typesIn(source, 'import')).map(({ name }) => name);

  expect(used).toContain('Logger');
  expect(exported.map(({ name }) => name)).toEqual(expect.arrayContaining(used));
});
