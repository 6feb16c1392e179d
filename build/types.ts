import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { LIBRARY } from './bundles.ts';

/** Writes the declaration files that the entry points import, for both `import` and `require`. */
export function buildTypes(): void {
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
