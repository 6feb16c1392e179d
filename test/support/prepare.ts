import { mkdtempSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import type { TestProject } from 'vitest/node';
import { buildBundles } from '../../build/bundles.ts';

/** Tests that start a process run the bundles, as users do. Those start several times as fast as the source. */
export default async function prepare(project: TestProject) {
  const folder = mkdtempSync(resolve('.test-build-'));
  await buildBundles(folder);
  project.provide('build', folder);
  project.onTestsRerun(() => buildBundles(folder));
  return () => rmSync(folder, { recursive: true });
}
