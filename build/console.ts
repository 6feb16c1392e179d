// Bundles the web console into dist/console, from where the HTTP port serves it.
import { readFileSync } from 'node:fs';
import { build } from 'esbuild';

const BUNDLED_PACKAGES = ['preact', 'uplot'];

function noticeOf(name: string): string {
  return `/*! ${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, 'utf8').trim()}\n*/`;
}

export async function buildConsole(): Promise<void> {
  await build({
    entryPoints: [
      { in: 'src/console/main.tsx', out: 'console' },
      { in: 'src/console/styles/index.css', out: 'console' },
      'src/console/index.html',
      'src/console/icon.svg',
    ],
    outdir: 'dist/console',
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome123', 'firefox120', 'safari17.5'],
    loader: { '.html': 'copy', '.svg': 'copy' },
    footer: { js: BUNDLED_PACKAGES.map(noticeOf).join('\n'), css: noticeOf('uplot') },
  });
}
