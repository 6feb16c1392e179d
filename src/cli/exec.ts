// Runs a command with a broker of its own.
import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Logger, pino } from 'pino';
import { errorText } from '../runtime/startup-error.ts';
import { type Launched, launch } from '../server/launch.ts';
import { type Configuration, type Flags, loadConfiguration } from './config/configuration.ts';
import { type Ending, endLike, runChild } from './exec-child.ts';
import { publishToken } from './start.ts';
import { tuneV8 } from './tuning.ts';

/** `variables` are the names of the only variables that configure the broker. */
export async function exec(file: string, args: string[], flags: Flags, variables: string[]): Promise<void> {
  const { options, notes, logLevel } = await configurationOf(flags, variables);
  const isLevelChosen = Boolean(flags.logLevel || process.env.LEVERET_LOG_LEVEL);
  const logger = standardErrorLogger(isLevelChosen ? logLevel : 'warn');
  for (const note of notes) logger.warn({ note }, 'Configuration read, with a note');
  const token = randomBytes(32).toString('base64url');
  const running = await launch({ ...options, logger, http: { ...options.http, token } });
  tuneV8();

  const runDir = await makeRunDir(running, token, logger);
  // Tests drop connections on purpose, and each would be a warning amid their output.
  if (!isLevelChosen) logger.level = 'error';
  let ending: Ending;
  try {
    ending = await runChild(file, args, { ...process.env, ...urlsOf(running), LEVERET_RUN_DIR: runDir });
  } finally {
    if (runDir) await rm(runDir, { recursive: true, force: true });
    await running.close();
  }
  endLike(ending);
}

async function configurationOf(flags: Flags, variables: string[]): Promise<Configuration> {
  // In a test's environment, the other variables are meant for the application or for another broker.
  const env = Object.entries(process.env).filter(
    ([name]) => variables.includes(name) || !/^(RABBITMQ|LEVERET)_/.test(name),
  );
  const configuration = await loadConfiguration({ ...flags, memory: true, dev: true }, Object.fromEntries(env));
  const listeners = (['amqp', 'http'] as const).map((protocol) => ({ protocol, host: undefined, port: 0 }));
  return { ...configuration, options: { ...configuration.options, listeners, isEmbedded: true } };
}

function standardErrorLogger(level: string): Logger {
  // Node makes a pipe non-blocking when it first uses it. That must come before the command starts, which undoes it.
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

function urlsOf({ url, httpUrl, broker }: Launched): NodeJS.ProcessEnv {
  const amqp = new URL(url);
  const { defaultVhost } = broker.settings;
  if (defaultVhost !== '/') amqp.pathname = `/${encodeURIComponent(defaultVhost)}`;
  // The command must be able to use the routes of --dev, which are for administrators.
  const isTooWeak = broker.users.find(amqp.username)?.hasTag('administrator') === false;
  const { username, password } = isTooWeak ? broker.logins.addTemporary() : amqp;
  const http = (httpUrl as string).replace('//', `//${username}:${password}@`);
  return { AMQP_URL: amqp.href, LEVERET_URL: amqp.href, LEVERET_HTTP_URL: http };
}
