import { readdirSync, readFileSync } from 'node:fs';
import { posix, sep } from 'node:path';
import { describe, expect, test } from 'vitest';

/** By folder, its parts. Each part may import only from those after it. docs/architecture.md says what they are. */
const LAYERS: Record<string, string> = {
  '': 'cli server console management cluster links protocols core auth storage message runtime',
  core: 'consequences toolbox events definitions why broker session vhost retained stream exchange queue trace losses version',
  storage: `repair store.ts vhost-store.ts maintenance streams queues catalog journal engines format engine.ts
    damage.ts`,
};

const SOURCE = new URL('../src/', import.meta.url);
const files = readdirSync(SOURCE, { recursive: true, encoding: 'utf8' })
  .filter((path) => /\.tsx?$/.test(path))
  .map((path) => path.replaceAll(sep, '/'));

/** Of types too, and those that are loaded late. */
const importsOf = new Map(
  files.map((file) => {
    const found = readFileSync(new URL(file, SOURCE), 'utf8').matchAll(/(?:from |import\()'(\.[^']+\.tsx?)'/g);
    return [file, [...found].map(([, path]) => posix.join(posix.dirname(file), path))];
  }),
);

const allImports = [...importsOf].flatMap(([file, targets]) => targets.map((target) => [file, target] as const));

/** The part of a folder that a file is in. Undefined for a file outside the folder. */
function partOf(folder: string, file: string) {
  const [part] = posix.relative(folder || '.', file).split('/');
  return part === '..' ? undefined : part;
}

describe.each(Object.entries(LAYERS))('in src/%s', (folder, list) => {
  const parts = list.split(/\s+/);

  test('every part has a layer', () => {
    expect([...new Set(files.flatMap((file) => partOf(folder, file) ?? []))].sort()).toEqual(parts.toSorted());
  });

  test('imports point one way', () => {
    const inside = allImports.filter((pair) => pair.every((file) => partOf(folder, file)));
    const rankOf = (file: string) => parts.indexOf(partOf(folder, file));
    expect(inside.length).toBeGreaterThan(parts.length);
    expect(inside.filter(([file, target]) => rankOf(target) < rankOf(file))).toEqual([]);
  });
});

test('the core, auth, storage and message know no protocol', () => {
  const ofCore = allImports.filter(([file]) => /^(core|auth|storage|message)\//.test(file));
  expect(ofCore.length).toBeGreaterThan(100);
  expect(ofCore.filter(([, target]) => partOf('protocols', target))).toEqual([]);
});

test('no protocol imports another', () => {
  const pairs = allImports.map((pair) => pair.map((file) => partOf('protocols', file)));
  expect(pairs.filter(([from, to]) => from && to && from !== to && to !== 'shared')).toEqual([]);
});

test('no files import each other in a circle', () => {
  const done = new Set<string>();
  const circlesFrom = (file: string, way: string[]): string[][] => {
    if (way.includes(file)) return [way.slice(way.indexOf(file))];
    if (done.has(file)) return [];
    done.add(file);
    return (importsOf.get(file) ?? []).flatMap((target) => circlesFrom(target, [...way, file]));
  };
  expect(files.flatMap((file) => circlesFrom(file, []))).toEqual([]);
});
