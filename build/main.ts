// npm run build
import { rmSync } from 'node:fs';
import { buildBundles } from './bundles.ts';
import { buildConsole } from './console.ts';
import { buildTypes } from './types.ts';

rmSync('dist', { recursive: true, force: true });
await buildBundles('dist');
buildTypes();
await buildConsole();
