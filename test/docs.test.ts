import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { expect, test } from 'vitest';

const ROOT = new URL('../', import.meta.url);
const read = (path: string) => readFileSync(new URL(path, ROOT), 'utf8');
const filesIn = (folder: string, pattern: RegExp) =>
  readdirSync(new URL(folder, ROOT), { recursive: true, encoding: 'utf8' })
    .filter((path) => pattern.test(path))
    .map((path) => `${folder}/${path.replaceAll('\\', '/')}`);

const MANUAL = filesIn('docs', /\.md$/);
const PAGES = ['README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', ...MANUAL];

const proseOf = (page: string) => read(page).replace(/^ *```[\s\S]*?^ *```/gm, '');

/** As GitHub makes them from the headings. */
const anchorsOf = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.+)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

/** The links within the project, as paths from its root. */
const linksOf = (page: string) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)\s]+)\)/g)].map(([, link]) =>
    link.startsWith('#') ? page + link : posix.join(posix.dirname(page), link),
  );

function isBroken(link: string) {
  const [path, anchor] = link.split('#');
  return !existsSync(new URL(path, ROOT)) || (anchor !== undefined && !anchorsOf(path).includes(anchor));
}

test.each(PAGES)('the links of %s lead to a file and a heading', (page) => {
  expect(linksOf(page).filter(isBroken)).toEqual([]);
});

test('the pages that errors and comments name exist', () => {
  const named = filesIn('src', /\.tsx?$/).flatMap((file) => read(file).match(/docs\/[\w-]+\.md(#[\w-]+)?/g) ?? []);

  expect(named.length).toBeGreaterThan(0);
  expect(named.filter(isBroken)).toEqual([]);
});

test('the index lists every page', () => {
  const listed = ['docs/README.md', ...linksOf('docs/README.md')];

  expect(MANUAL.filter((page) => !listed.includes(page))).toEqual([]);
});
