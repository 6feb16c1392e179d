import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { startManualBroker } from '../../support/manual-broker.ts';
import { fileWith } from '../../support/operated.ts';

export const pathOf = (name: string) => fileURLToPath(new URL(`certificates/${name}.pem`, import.meta.url));

/** Options for a client. */
export const CA = { ca: readFileSync(pathOf('ca')) };
export const showing = (name: string) => ({ cert: readFileSync(pathOf(name)), key: readFileSync(pathOf('key')) });

/** A broker that speaks only AMQPS and HTTPS, both with these `ssl_options`. */
export async function secureBroker(settings: Record<string, string | undefined> = {}, more = '', definitions?: object) {
  const all = { certfile: pathOf('server'), keyfile: pathOf('key'), cacertfile: pathOf('ca'), ...settings };
  const lines = ['ssl_options', 'management.ssl'].flatMap((prefix) =>
    Object.entries(all).flatMap(([key, value]) => (value ? `${prefix}.${key} = '${value}'` : [])),
  );
  const conf = ['listeners.tcp = none', 'listeners.ssl.default = 0', 'management.ssl.port = 0', ...lines, more];
  const flags = { config: fileWith('rabbitmq.conf', conf.join('\n')), memory: true, host: '127.0.0.1' };
  const { options } = await loadConfiguration(flags, {});

  const logs: Record<string, unknown>[] = [];
  const log = (level: string) => (fields: object, msg: string) => void logs.push({ level, msg, ...fields });
  const logger = { debug: log('debug'), info: log('info'), warn: log('warn'), error: log('error') };
  const { port, httpUrl, close, clock, listeners } = await startManualBroker({ ...options, definitions, logger });
  onTestFinished(close);
  return { amqpsPort: port, httpsPort: Number(new URL(httpUrl as string).port), logs, close, clock, listeners };
}
