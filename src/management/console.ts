// Serves the web console, which the build leaves in dist/console.
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { Env, Hono } from 'hono';
import { notFound } from './errors.ts';

const FILES = [
  { path: '/', name: 'index.html', type: 'text/html' },
  { path: '/console.js', name: 'console.js', type: 'text/javascript' },
  { path: '/console.css', name: 'console.css', type: 'text/css' },
  { path: '/icon.svg', name: 'icon.svg', type: 'image/svg+xml' },
];

/**
 * These headers are strict, because the console shows what any publisher wrote to a user who may be an administrator.
 */
const SECURITY_HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; '),
  'x-frame-options': 'DENY',
  'referrer-policy': 'same-origin',
};

export function serveConsole<Environment extends Env>(root: Hono<Environment>, pathPrefix: string): void {
  for (const { path, name, type } of FILES) {
    root.get(pathPrefix + path, async (hono) =>
      hono.body(await readBuilt(name), 200, { ...SECURITY_HEADERS, 'content-type': `${type}; charset=utf-8` }),
    );
  }
  // The console's addresses are relative, so its own has to end in a slash.
  if (pathPrefix) root.on('GET', ['/', pathPrefix], (hono) => hono.redirect(`${pathPrefix}/`));
}

async function readBuilt(name: string): Promise<string> {
  // The package is found by its name, because this file's own path changes when it is bundled.
  const packageDir = dirname(createRequire(import.meta.url).resolve('leveret/package.json'));
  return readFile(join(packageDir, 'dist', 'console', name), 'utf8').catch((error) => {
    throw error.code === 'ENOENT' ? notFound('The console is not built. Run: npm run build') : error;
  });
}
