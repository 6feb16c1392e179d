import type { TestProject } from 'vitest/node';
import { Postgres } from '../../../compat/cluster/postgres.ts';

/** One server for all the tests that leave it in peace. Each gets a schema of its own. */
export default async function prepare(project: TestProject) {
  const server = await Postgres.start();
  project.provide('postgres', server.url);
  return () => server.stop();
}
