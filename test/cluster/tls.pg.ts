import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Postgres } from '../../compat/cluster/postgres.ts';
import { Database } from '../../src/storage/engines/postgres/database.ts';
import { locationOf } from '../../src/storage/engines/postgres/location.ts';
import { pathOf } from '../server/transports/secure-broker.ts';
import { scratchFolder } from '../support/stage.ts';

/** PostgreSQL takes a key only if it alone can read it, and under root it runs as nobody. */
function forPostgres(name: string): string {
  const folder = scratchFolder();
  const path = join(folder, name);
  copyFileSync(pathOf(name), path);
  chmodSync(folder, 0o755);
  chmodSync(path, 0o600);
  if (process.getuid?.() === 0) chownSync(path, Number(execFileSync('id', ['-u', 'nobody'])), 0);
  return path;
}

test("a store's TLS parameters mean what they do to libpq", async () => {
  const server = await Postgres.start({
    ssl: 'on',
    ssl_cert_file: forPostgres('server'),
    ssl_key_file: forPostgres('key'),
  });
  onTestFinished(() => server.stop());
  const usesTls = async (query: string) => {
    const database = new Database(locationOf(`${server.url}?${query}`), 1);
    const text = 'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()';
    return (await database.run({ text }).finally(() => database.close()))[0].ssl;
  };

  expect(await usesTls('sslmode=require')).toBe(true);
  expect(await usesTls('sslmode=prefer')).toBe(true);
  expect(await usesTls(`sslmode=verify-ca&sslrootcert=${pathOf('ca')}`)).toBe(true);
  expect(await usesTls('ssl=false')).toBe(false);
  for (const query of ['sslmode=verify-full', 'sslrootcert=system', 'ssl=true']) {
    await expect(usesTls(query)).rejects.toThrow('certificate');
  }
  await expect(usesTls('sslrootcert=system&sslmode=require')).rejects.toThrow('needs sslmode=verify-full');
  await expect(usesTls('sslmode=verify-ca')).rejects.toThrow('needs sslrootcert=FILE');
  await expect(usesTls('sslmode=requre')).rejects.toThrow('sslmode must be');
  await expect(usesTls('sslmode=require&sslrootcert=absent.pem')).rejects.toThrow('absent.pem, cannot be read');
});
