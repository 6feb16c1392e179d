import { readdirSync, readFileSync } from 'node:fs';
import { posix, sep } from 'node:path';
import { expect, test } from 'vitest';

/** Each may import only from those after it. docs/architecture.md says what they are. */
const LAYERS =
  `ui cli ctl config perf index.ts testing running-broker.ts launch.ts doors.ts options.ts management workbench
  embedded cluster connection definitions broker vhost stream exchange queue trace store message client codec pattern
  runtime`.split(/\s+/);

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

const layerOf = (file: string) => file.split('/')[0];

test('every part of the source has a layer', () => {
  expect([...new Set(files.map(layerOf))].sort()).toEqual(LAYERS.toSorted());
});

test('imports point one way', () => {
  const isUpward = (file: string, target: string) => LAYERS.indexOf(layerOf(target)) < LAYERS.indexOf(layerOf(file));
  const all = [...importsOf].flatMap(([file, targets]) => targets.map((target) => [file, target] as const));
  expect(all.length).toBeGreaterThan(files.length);
  expect(all.filter(([file, target]) => isUpward(file, target))).toEqual([]);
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
