import { type DestinationStream, type Level, type Logger, multistream, pino, stdTimeFunctions } from 'pino';
import { LOG_LEVELS, type LogLevel } from '../runtime/logger.ts';
import type { LogFormat, LogSettings } from './config/log-settings.ts';
import type { LogOutput } from './log-output.ts';

/** Unless it is told otherwise, it writes readably on a terminal, and as JSON lines elsewhere. */
export async function createLogger(
  level: LogLevel,
  output: LogOutput,
  { format = output.isTerminal ? 'plaintext' : 'json', file }: Partial<LogSettings> = {},
): Promise<Logger> {
  const targets = [
    ...(file && level === 'silent' ? [] : [{ level, format, output }]),
    ...(file ? [{ ...file, output: new (await import('./log-file.ts')).LogFile(file) }] : []),
  ];
  const least = LOG_LEVELS.find((candidate) => targets.some(({ level }) => level === candidate)) ?? level;
  const streams = await Promise.all(
    targets.map(async (target) => ({
      // The fullest log has no level of its own, so it follows the logger's when that is changed.
      level: (target.level === least ? 'debug' : target.level) as Level,
      stream: await inFormat(target.format, target.output, target.output === output && output.isTerminal),
    })),
  );
  const formatters = { level: (label: string) => ({ level: label }) };
  const logger = pino({ level: least, formatters, timestamp: stdTimeFunctions.isoTime }, multistream(streams));
  for (const target of targets) {
    target.output.onRecovered = (dropped) =>
      logger.warn({ dropped }, 'Lines of this log were dropped, because it could not be written');
  }
  return logger;
}

async function inFormat(format: LogFormat, output: DestinationStream, isTerminal: boolean): Promise<DestinationStream> {
  if (format === 'json') return output;
  const { prettyFactory } = await import('pino-pretty');
  const style = isTerminal ? { translateTime: 'SYS:HH:MM:ss' } : { translateTime: 'SYS:standard', colorize: false };
  const prettify = prettyFactory({ ...style, singleLine: true, ignore: 'pid,hostname' });
  return { write: (line) => output.write(prettify(line)) };
}
