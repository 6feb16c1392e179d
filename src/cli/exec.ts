// Runs a command with a broker of its own.
import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Logger, pino } from 'pino';
import type { LogLevel } from '../runtime/logger.ts';
import { errorText } from '../runtime/startup-error.ts';
import { type Launched, launch } from '../server/launch.ts';
import type { TestBrokerOptions } from '../server/testing/types.ts';
import { type Ending, endLike, runChild } from './exec-child.ts';
import { publishToken } from './start.ts';
import { tuneV8 } from './tuning.ts';

/** Apart from the log level, each flag is the test kit's option of the same name. */
export interface ExecFlags extends TestBrokerOptions {
  readonly logLevel?: LogLevel;
}

export async function exec(file: string, args: string[], { logLevel, ...options }: ExecFlags): Promise<void> {
  const logger = standardErrorLogger(logLevel ?? 'warn');
  const token = randomBytes(32).toString('base64url');
  const running = await startBroker({ ...options, logger }, token);
  tuneV8();

  const runDir = await makeRunDir(running, token, logger);
  // Tests drop connections on purpose, and each would be a warning amid their output.
  logger.level = logLevel ?? 'error';
  let ending: Ending;
  try {
    ending = await runChild(file, args, { ...process.env, ...variablesOf(running), LEVERET_RUN_DIR: runDir });
  } finally {
    if (runDir) await rm(runDir, { recursive: true, force: true });
    await running.close();
  }
  endLike(ending);
}

async function startBroker(
  { config, clock = 'real', ...options }: TestBrokerOptions,
  token: string,
): Promise<Launched> {
  const configured =
    config === undefined ? undefined : await (await import('../server/testing/config.ts')).readConfig(config, options);
  for (const { message } of configured?.warnings ?? []) {
    options.logger?.warn({ note: message }, 'Configuration read, with a note');
  }
  const http = { ...configured?.options.http, token };
  return launch({ ...options, ...configured?.options, http, port: 0, httpPort: 0, dev: true, testControls: clock });
}

function standardErrorLogger(level: LogLevel): Logger {
  // Node makes standard error non-blocking at its first use. Spawning the command undoes that, so the use must come first.
  const output = process.stderr.on('error', () => {});
  const write = (line: string): void => {
    const { level, msg, ...fields } = JSON.parse(line);
    const details = Object.keys(fields).length > 0 ? ` ${JSON.stringify(fields)}` : '';
    output.write(`leveret: ${pino.levels.labels[level]}: ${msg}${details}\n`);
  };
  return pino({ level, base: null, timestamp: false }, { write });
}

/** The node file gets a folder of its own, so that a `leveret ctl` outside the command does not find this broker. */
async function makeRunDir(running: Launched, token: string, logger: Logger): Promise<string | undefined> {
  try {
    const runDir = await mkdtemp(join(tmpdir(), 'leveret-exec-'));
    await publishToken(running, token, logger, { LEVERET_RUN_DIR: runDir });
    return runDir;
  } catch (error) {
    logger.warn({ cause: errorText(error) }, 'leveret ctl will take no AMQP URL, because a temporary folder is needed');
    return undefined;
  }
}

function variablesOf({ url, httpUrl, broker }: Launched): NodeJS.ProcessEnv {
  const amqp = new URL(url);
  // The command must be able to use the routes of --dev, which are for administrators.
  const isTooWeak = broker.users.find(decodeURIComponent(amqp.username))?.hasTag('administrator') === false;
  const { username, password } = isTooWeak ? broker.logins.addTemporary() : amqp;
  const http = Object.assign(new URL(httpUrl as string), { username, password }).href.replace(/\/$/, '');
  return {
    AMQP_URL: url,
    LEVERET_URL: url,
    LEVERET_HTTP_URL: http,
    LEVERET_RABBITMQ_VERSION: broker.settings.version.name,
  };
}
