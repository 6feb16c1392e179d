import { destination, type Logger, pino, stdTimeFunctions } from 'pino';
import type { LogLevel } from '../runtime/logger.ts';

/** Writes to standard output: readably on a terminal, and as JSON lines otherwise. */
export async function createLogger(level: LogLevel): Promise<Logger> {
  if (!process.stdout.isTTY) {
    const formatters = { level: (label: string) => ({ level: label }) };
    return pino({ level, formatters, timestamp: stdTimeFunctions.isoTime }, destination({ sync: true }));
  }
  const { build } = await import('pino-pretty');
  const format = { sync: true, singleLine: true, translateTime: 'SYS:HH:MM:ss' };
  const terminal = destination({ sync: true });
  const logger = pino({ level, base: null }, build({ ...format, destination: terminal }));
  // Every write to a terminal that has closed fails. The broker goes on without its log.
  terminal.on('error', () => {
    logger.level = 'silent';
  });
  return logger;
}
