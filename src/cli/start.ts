import { resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Command, InvalidArgumentError, Option } from 'commander';
import { DEFAULT_PORT, launch } from '../launch.ts';
import { isLoopback } from '../runtime/listening.ts';
import { errorText } from '../runtime/startup-error.ts';
import { createLogger, LOG_LEVELS, type LogLevel } from './logging.ts';

interface StartFlags {
  readonly host?: string;
  readonly port: number;
  readonly httpPort: number;
  readonly dataDir: string;
  readonly memory?: true;
  readonly logLevel: LogLevel;
}

export function startCommand(): Command {
  return new Command('start')
    .description('run the broker (the default command)')
    .option('--host <host>', 'address to listen on (default: 127.0.0.1 and ::1)', parseText)
    .option('--port <port>', 'AMQP port; 0 picks a free one', parsePort, DEFAULT_PORT)
    .option('--http-port <port>', 'HTTP port, for GET /health; 0 picks a free one', parsePort, 15672)
    .option('--data-dir <dir>', 'folder to store in', parseText, './.leveret')
    .addOption(new Option('--memory', 'store nothing on disk').conflicts('dataDir'))
    .addOption(new Option('--log-level <level>', 'least level to log').choices(LOG_LEVELS).default('info'))
    .action(start);
}

async function start({ host, port, httpPort, memory, logLevel, ...flags }: StartFlags): Promise<void> {
  // First of all, so that a signal during start-up still leads to a clean stop. The handlers stay: a terminal's
  // Ctrl-C comes twice when npm passes it on as well.
  const signalled = new Promise<string>((resolveSignal) => {
    for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, resolveSignal);
  });
  const logger = await createLogger(logLevel);
  const dataDir = memory ? undefined : resolve(flags.dataDir);
  const running = await launch({ host, port, httpPort, dataDir, logger });
  // Freed by another thread, dead message buffers go on counting, and set off full collections several times a second.
  setFlagsFromString('--no-concurrent-array-buffer-sweeping');

  const url = new URL(running.url);
  url.username = url.password = '';
  const { addresses, httpUrl } = running;
  if (!addresses.every(isLoopback)) {
    logger.warn({ addresses }, 'Clients on other machines cannot log in: the only user, guest, is loopback-only');
  }
  logger.info(
    { url: url.href, addresses, health: `${httpUrl}/health`, dataDir },
    `Leveret is ready, with its data in ${dataDir ?? 'memory'}`,
  );

  logger.info({ signal: await signalled }, 'Stopping');
  try {
    await running.close();
    logger.info({}, 'Stopped');
  } catch (error) {
    logger.error({ cause: errorText(error) }, 'Stopped, but the last changes could not be stored');
    process.exitCode = 1;
  }
}

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Give a number from 0 to 65535.');
  return Number(text);
}

function parseText(text: string): string {
  if (text === '') throw new InvalidArgumentError('It must not be empty.');
  return text;
}
