import { destination, type Logger, pino, stdTimeFunctions } from 'pino';
import type { LogLevel } from '../runtime/logger.ts';

/** Writes to standard output: readably on a terminal, and as JSON lines otherwise. */
export async function createLogger(level: LogLevel): Promise<Logger> {
  if (!process.stdout.isTTY) {
    const formatters = { level: (label: string) => ({ level: label }) };
    return pino({ level, formatters, timestamp: stdTimeFunctions.isoTime }, destination({ sync: true }));
  }
  const { build } = await import('pino-pretty');
  return pino({ level, base: null }, build({ sync: true, singleLine: true, translateTime: 'SYS:HH:MM:ss' }));
}
