import { type Logger, pino, stdTimeFunctions } from 'pino';
import type { LogLevel } from '../runtime/logger.ts';
import type { LogOutput } from './log-output.ts';

/** Writes readably on a terminal, and as JSON lines otherwise. */
export async function createLogger(level: LogLevel, output: LogOutput): Promise<Logger> {
  const logger = process.stdout.isTTY ? await terminalLogger(level, output) : jsonLogger(level, output);
  output.onRecovered = (dropped) =>
    logger.warn({ dropped }, 'Lines of this log were dropped, because it could not be written');
  return logger;
}

function jsonLogger(level: LogLevel, output: LogOutput): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, formatters, timestamp: stdTimeFunctions.isoTime }, output);
}

async function terminalLogger(level: LogLevel, output: LogOutput): Promise<Logger> {
  const { prettyFactory } = await import('pino-pretty');
  const prettify = prettyFactory({ singleLine: true, translateTime: 'SYS:HH:MM:ss' });
  const logger = pino({ level, base: null }, { write: (line) => output.write(prettify(line)) });
  // Every write to a terminal that has closed fails. The broker goes on without its log.
  process.stdout.removeAllListeners('error').on('error', () => {
    logger.level = 'silent';
  });
  return logger;
}
