// npm run compat -- [NAME] [ARGUMENTS]. CONTRIBUTING.md says what each one checks.
import { runNamed } from './run-named.ts';

const program = (path: string, needsBuild = false) => ({ url: new URL(path, import.meta.url), needsBuild });

await runNamed({
  amqplib: program('amqplib/main.ts'),
  clients: program('clients/main.ts'),
  go: program('go/main.ts'),
  differential: program('differential/main.ts'),
  record: program('scenarios/record.ts'),
  management: program('management/main.ts', true),
  logins: program('logins/main.ts', true),
  docker: program('docker/main.ts', true),
  package: program('package/main.ts'),
  examples: program('package/examples.ts'),
  kill: program('kill/main.ts', true),
  protocols: program('protocols/main.ts', true),
  fuzz: program('../test/fuzz/protocols/main.ts'),
  migration: program('migration/main.ts', true),
  links: program('links/main.ts', true),
  damage: program('../test/storage/sweep/main.ts'),
  cluster: program('cluster/main.ts', true),
});
