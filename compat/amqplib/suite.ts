// amqplib 0.10.9's own broker tests, run unmodified from the installed package.
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { run } from '../program.ts';
import { excluded, failed, type Outcome, passed } from '../report.ts';
import type { Target } from '../target.ts';

export const BROKER_TEST_COUNT = 59;

const FILES = ['channel_api.js', 'callback_api.js', 'connect.js'];

/** Patterns of test titles, each with the reason for leaving those tests out. */
const EXCLUSIONS = {
  'Connection refused': 'dials the fixed port 23450',
  ipv6: 'dials [::1]:5672, whatever the URL',
  'connection timeout': 'listens on and dials the fixed port 31991',
  'Errors on connect': 'talks to a mock server of its own',
  versionGreaterThan: 'tests a helper of the suite, with no broker',
  '^Credentials': 'parses a URL, with no broker',
  'bad URL': 'parses a URL, with no broker',
  'wrongly typed': 'the client refuses its own option',
  'unsupported mechanism': 'the client gives up before it logs in',
  'Throw error in connection open': "tests how Node's domains catch an error in the caller's code",
};

interface MochaTest {
  fullTitle: string;
  err: { message?: string; stack?: string };
}

type MochaResults = Record<'tests' | 'passes' | 'failures' | 'pending', MochaTest[]>;

export async function* amqplibSuite(target: Target): AsyncGenerator<Outcome> {
  for (const { fullTitle } of (await mocha(target, ['--dry-run'])).tests) {
    const exclusion = Object.entries(EXCLUSIONS).find(([pattern]) => new RegExp(pattern).test(fullTitle));
    if (exclusion) yield excluded(fullTitle, exclusion[1]);
  }

  const results = await mocha(target, ['--invert', '--grep', Object.keys(EXCLUSIONS).join('|')]);
  for (const { fullTitle } of results.passes) yield passed(fullTitle);
  for (const { fullTitle, err } of results.failures) yield failed(fullTitle, err.stack ?? err.message ?? 'no message');
  for (const { fullTitle } of results.pending) yield failed(fullTitle, 'skipped itself');
  if (results.tests.length !== BROKER_TEST_COUNT) {
    yield failed('the whole suite ran', `${results.tests.length} tests ran, not ${BROKER_TEST_COUNT}`);
  }
}

async function mocha({ url, scratchDir }: Target, selection: string[]): Promise<MochaResults> {
  const { resolve } = createRequire(import.meta.url);
  const files = FILES.map((file) => join(dirname(resolve('amqplib-suite')), 'test', file));
  const resultsFile = join(scratchDir, `mocha${selection[0]}.json`);
  const { transcript } = await run(
    [
      process.execPath,
      resolve('mocha/bin/mocha.js'),
      ...['--no-config', '--no-package', '--ui', 'tdd', '--exit', '--timeout', '10000'],
      ...['--reporter', 'json', '--reporter-option', `output=${resultsFile}`],
      ...selection,
      ...files,
    ],
    { env: { URL: withAddressInQuery(url) }, limitMs: 120_000 },
  );
  const json = await readFile(resultsFile, 'utf8').catch((cause) => {
    throw new Error(`mocha left no results:\n${transcript}`, { cause });
  });
  return JSON.parse(json);
}

// Some tests in connect.js connect with only the URL's query. Unless the query repeats the address, they dial
// localhost:5672 and test whichever broker is there.
function withAddressInQuery(address: string): string {
  const url = new URL(address);
  const options = {
    hostname: url.hostname.replace(/^\[|\]$/g, ''),
    port: url.port,
    username: decodeURIComponent(url.username),
    password: decodeURIComponent(url.password),
    vhost: url.pathname.slice(1),
  };
  for (const [name, value] of Object.entries(options)) if (value) url.searchParams.set(name, value);
  return url.href;
}
