// Bundles src/, because a few files load much faster than hundreds and start-up time matters.
import { appendFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { build } from 'esbuild';

/** The package's entry points, by their names in the library's bundle. */
export const LIBRARY = { server: 'server/index', testing: 'server/testing/index' };
/** Jest cannot load these packages. */
const ESM_ONLY = ['@exodus/bytes', 'jose', 'leven', 'tinyqueue'];
/** Loading these from their own files would take a third of a start. */
const NEEDED_AT_START = ['@eslint-community/regexpp', 'commander', 'denque', 'memory-level', 'pino'];
const BUNDLED = [...ESM_ONLY, ...NEEDED_AT_START];
const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;

/** Writes the command and the library. `outDir` must be inside the project, where they find their packages. */
export async function buildBundles(outDir: string): Promise<void> {
  const libraryExports = Object.entries(LIBRARY).map(([name, path]) => `export * as ${name} from './src/${path}.ts';`);
  await bundle(outDir, 'library', libraryExports.join('\n'));
  await bundle(outDir, 'command', "import './src/cli/main.ts';");
  await bundle(outDir, 'judge-worker', "import './src/core/toolbox/judge-worker.ts';");
  await bundle(outDir, 'load', "export * from './src/runtime/code-cache.ts';");
  for (const [name, path] of Object.entries(LIBRARY)) writeEntryPoints(outDir, name, path);
  writeCommand(outDir);
}

/** A dynamic import stays lazy in a bundle: its module runs, and requires its packages, only when it is asked for. */
async function bundle(outDir: string, name: string, contents: string): Promise<void> {
  const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const outfile = join(outDir, `${name}.cjs`);
  const { metafile } = await build({
    stdin: { contents, resolveDir: '.' },
    outfile,
    metafile: true,
    bundle: true,
    platform: 'node',
    target: 'node20',
    format: 'cjs',
    external: Object.keys(dependencies).filter((dependency) => !BUNDLED.includes(dependency)),
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': '__filename' },
    banner: { js: "'use strict';" },
  });
  // The loader reads a bundle as Latin-1. esbuild escapes other characters in strings, but not in regular expressions.
  const [line] = /^.*\P{ASCII}.*$/mu.exec(readFileSync(outfile, 'utf8')) ?? [];
  if (line) throw new Error(`Write the characters that are not ASCII as escapes in: ${line.trim()}`);
  const folders = Object.keys(metafile.inputs).flatMap((input) => input.match(PACKAGE_FOLDER) ?? []);
  for (const folder of new Set(folders)) appendFileSync(outfile, `/*! ${folder}\n${licenceIn(folder)}*/\n`);
}

/** Both `import` and `require` lead to the one bundle. */
function writeEntryPoints(outDir: string, name: string, path: string): void {
  const library = createRequire(import.meta.url)(resolve(outDir, 'library.cjs'));
  const names = Object.keys(library[name]).join(', ');
  const load = `const { ${names} } = ${loading('library', path)}.${name};`;
  write(join(outDir, `${path}.cjs`), [load, `module.exports = { ${names} };`]);
  write(join(outDir, `${path}.js`), [
    "import { createRequire } from 'node:module';",
    'const require = createRequire(import.meta.url);',
    load,
    `export { ${names} };`,
  ]);
}

/** The command is CommonJS, which spares it the start of Node's loader for ES modules. */
function writeCommand(outDir: string): void {
  write(join(outDir, 'cli/package.json'), ['{ "type": "commonjs" }']);
  write(join(outDir, 'cli/main.js'), ['#!/usr/bin/env node', `${loading('command', 'cli/main')};`], 0o755);
}

function loading(bundleName: string, from: string): string {
  const dist = relative(dirname(from), '.').replaceAll(sep, '/');
  return `require('${dist}/load.cjs').requireBundle(require.resolve('${dist}/${bundleName}.cjs'))`;
}

function write(path: string, lines: string[], mode = 0o644): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `${lines.join('\n')}\n`, { mode });
}

function licenceIn(folder: string): string {
  return readFileSync(join(folder, readdirSync(folder).find((file) => /^licen[cs]e/i.test(file)) as string), 'utf8');
}
