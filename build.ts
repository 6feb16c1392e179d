// Bundles src/ into dist/. A few files load much sooner than hundreds, and start-up time is a headline.
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { type BuildOptions, build } from 'esbuild';

const FOR_NODE: BuildOptions = { bundle: true, platform: 'node', target: 'node20', outdir: 'dist', outbase: 'src' };

rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json'], { stdio: 'inherit' });
await build({
  ...FOR_NODE,
  entryPoints: ['src/cli/main.ts', 'src/index.ts'],
  format: 'esm',
  packages: 'external',
  splitting: true,
  chunkNames: 'chunks/[name]-[hash]',
});
