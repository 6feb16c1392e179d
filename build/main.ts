// Bundles src/ into dist/, because a few files load much faster than hundreds and start-up time matters.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type BuildOptions, build } from 'esbuild';
import { buildConsole } from './console.ts';

const LIBRARY = ['server/index', 'server/testing/index'];
const FOR_NODE: BuildOptions = { bundle: true, platform: 'node', target: 'node20', outdir: 'dist', outbase: 'src' };
/** Jest cannot load these packages, so the CommonJS build bundles them. */
const ESM_ONLY = ['@exodus/bytes', 'leven', 'tinyqueue'];

rmSync('dist', { recursive: true, force: true });
await build({
  ...FOR_NODE,
  entryPoints: ['cli/main', ...LIBRARY].map((name) => `src/${name}.ts`),
  format: 'esm',
  packages: 'external',
  splitting: true,
  chunkNames: 'chunks/[name]-[hash]',
});
await buildCommonJs();
buildTypes();
await buildConsole();

function buildCommonJs(): Promise<unknown> {
  const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const licences = ESM_ONLY.map((name) => `/*! ${name}\n${licenceOf(name)}*/`);
  return build({
    ...FOR_NODE,
    entryPoints: LIBRARY.map((name) => `src/${name}.ts`),
    format: 'cjs',
    outExtension: { '.js': '.cjs' },
    external: Object.keys(dependencies).filter((name) => !ESM_ONLY.includes(name)),
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': '__filename' },
    footer: { js: licences.join('\n') },
  });
}

function licenceOf(name: string): string {
  const folder = join('node_modules', name);
  return readFileSync(join(folder, readdirSync(folder).find((file) => /^licen[cs]e/i.test(file)) as string), 'utf8');
}

/** Writes the declaration files that the entry points import, for both `import` and `require`. */
function buildTypes(): void {
  execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'build'], {
    stdio: 'inherit',
  });
  const wanted = new Set(LIBRARY);
  for (const name of wanted) {
    const text = readFileSync(`dist/all-types/${name}.d.ts`, 'utf8');
    for (const [, imported = ''] of text.matchAll(/from '(\.[^']+)\.ts'/g)) wanted.add(join(dirname(name), imported));
    mkdirSync(dirname(`dist/${name}`), { recursive: true });
    writeFileSync(`dist/${name}.d.ts`, text.replaceAll(".ts'", ".js'"));
    writeFileSync(`dist/${name}.d.cts`, text.replaceAll(".ts'", ".cjs'"));
  }
  rmSync('dist/all-types', { recursive: true });
}
