// Bundles src/ into dist/, because a few files load much faster than hundreds and start-up time matters.
import { execFileSync } from 'node:child_process';
import { appendFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { build } from 'esbuild';
import { buildConsole } from './console.ts';

/** The package's entry points, by their names in the library's bundle. */
const LIBRARY = { server: 'server/index', testing: 'server/testing/index' };
/** Jest cannot load these packages. */
const ESM_ONLY = ['@exodus/bytes', 'jose', 'leven', 'tinyqueue'];
/** Loading these from their own files would take a third of a start. */
const NEEDED_AT_START = ['@eslint-community/regexpp', 'commander', 'denque', 'memory-level', 'pino'];
const BUNDLED = [...ESM_ONLY, ...NEEDED_AT_START];
const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;

rmSync('dist', { recursive: true, force: true });
const libraryExports = Object.entries(LIBRARY).map(([name, path]) => `export * as ${name} from './src/${path}.ts';`);
await bundle('library', libraryExports.join('\n'));
await bundle('command', "import './src/cli/main.ts';");
await bundle('load', "export * from './src/runtime/code-cache.ts';");
for (const [name, path] of Object.entries(LIBRARY)) await writeEntryPoints(name, path);
writeCommand();
buildTypes();
await buildConsole();

/** A dynamic import stays lazy in a bundle: its module runs, and requires its packages, only when it is asked for. */
async function bundle(name: string, contents: string): Promise<void> {
  const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const outfile = `dist/${name}.cjs`;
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
async function writeEntryPoints(name: string, path: string): Promise<void> {
  const names = Object.keys(await import(`../src/${path}.ts`)).join(', ');
  const load = `const { ${names} } = ${loading('library', path)}.${name};`;
  write(`${path}.cjs`, [load, `module.exports = { ${names} };`]);
  write(`${path}.js`, [
    "import { createRequire } from 'node:module';",
    'const require = createRequire(import.meta.url);',
    load,
    `export { ${names} };`,
  ]);
}

/** The command is CommonJS, which spares it the start of Node's loader for ES modules. */
function writeCommand(): void {
  write('cli/package.json', ['{ "type": "commonjs" }']);
  write('cli/main.js', ['#!/usr/bin/env node', `${loading('command', 'cli/main')};`], 0o755);
}

function loading(bundleName: string, from: string): string {
  const dist = relative(dirname(from), '.').replaceAll(sep, '/');
  return `require('${dist}/load.cjs').requireBundle(require.resolve('${dist}/${bundleName}.cjs'))`;
}

function write(path: string, lines: string[], mode = 0o644): void {
  mkdirSync(dirname(`dist/${path}`), { recursive: true });
  writeFileSync(`dist/${path}`, `${lines.join('\n')}\n`, { mode });
}

function licenceIn(folder: string): string {
  return readFileSync(join(folder, readdirSync(folder).find((file) => /^licen[cs]e/i.test(file)) as string), 'utf8');
}

/** Writes the declaration files that the entry points import, for both `import` and `require`. */
function buildTypes(): void {
  execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'build'], {
    stdio: 'inherit',
  });
  const wanted = new Set(Object.values(LIBRARY));
  for (const name of wanted) {
    const text = readFileSync(`dist/all-types/${name}.d.ts`, 'utf8');
    for (const [, imported = ''] of text.matchAll(/from '(\.[^']+)\.ts'/g)) wanted.add(join(dirname(name), imported));
    mkdirSync(dirname(`dist/${name}`), { recursive: true });
    writeFileSync(`dist/${name}.d.ts`, text.replaceAll(".ts'", ".js'"));
    writeFileSync(`dist/${name}.d.cts`, text.replaceAll(".ts'", ".cjs'"));
  }
  rmSync('dist/all-types', { recursive: true });
}
