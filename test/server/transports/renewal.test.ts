import { execFileSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { copyFileSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { fileWith } from '../../support/operated.ts';
import { pathOf, secureBroker } from './secure-broker.ts';
import { nameShownAt } from './shown-name.ts';

async function renewing() {
  const certfile = fileWith('server.pem', readFileSync(pathOf('server')));
  const keyfile = fileWith('key.pem', readFileSync(pathOf('key')));
  const { amqpsPort, httpsPort, logs, clock, listeners } = await secureBroker({ certfile, keyfile });
  const shown = () => Promise.all([amqpsPort, httpsPort].map(nameShownAt));
  const looked = () => Promise.all(listeners.watchers.map((watcher) => watcher.reads.settled()));
  const errors = () => logs.filter(({ level }) => level === 'error');
  return { certfile, keyfile, shown, errors, old: await shown(), pass: (ms: number) => clock.advance(ms, looked) };
}

test.each([
  ['written over', (certfile: string) => copyFileSync(pathOf('renewed'), certfile)],
  [
    'replaced by a link',
    (certfile: string) => {
      symlinkSync(pathOf('renewed'), `${certfile}.new`);
      renameSync(`${certfile}.new`, certfile);
    },
  ],
])('a certificate that is %s is shown on every port within 10 s', async (_, renew) => {
  const { certfile, shown, old, pass } = await renewing();
  renew(certfile);
  await pass(10_000);
  const [amqps, https] = await shown();
  expect(amqps).not.toBe(old[0]);
  expect(https).toBe(amqps);
});

test.each([
  ['cut short', (certfile: string) => writeFileSync(certfile, '-----BEGIN CERTIFICATE-----')],
  ['missing', (certfile: string) => rmSync(certfile)],
])('one that is %s leaves the old in use, with one error for each port, until it is mended', async (_, damage) => {
  const { certfile, shown, old, pass, errors } = await renewing();
  damage(certfile);
  await pass(60_000);
  expect([await shown(), errors().length]).toEqual([old, 2]);

  copyFileSync(pathOf('renewed'), certfile);
  await pass(10_000);
  expect(await shown()).not.toEqual(old);
});

test("a key of another type than the certificate's leaves the old in use", async () => {
  const { keyfile, shown, old, pass, errors } = await renewing();
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  writeFileSync(keyfile, privateKey.export({ type: 'pkcs8', format: 'pem' }));
  await pass(10_000);
  expect([await shown(), errors().length]).toEqual([old, 2]);
});

test('a file that is caught while it is written causes no error', async () => {
  const { certfile, pass, errors } = await renewing();
  writeFileSync(certfile, '');
  await pass(5000);
  copyFileSync(pathOf('renewed'), certfile);
  await pass(10_000);
  expect(errors()).toEqual([]);
});

test('a stop does not wait for a read that hangs', async () => {
  const certfile = fileWith('server.pem', readFileSync(pathOf('server')));
  const { listeners, close, logs } = await secureBroker({ certfile });
  rmSync(certfile);
  execFileSync('mkfifo', [certfile]);
  const reloaded = listeners.watchers[0].reload();
  const writer = await open(certfile, 'w');

  await close();

  await Promise.all([writer.close(), reloaded]);
  expect(logs.filter(({ level }) => level === 'error')).toEqual([]);
});
