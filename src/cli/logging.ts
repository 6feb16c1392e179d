import { type DestinationStream, type Level, type Logger, multistream, pino, stdTimeFunctions } from 'pino';
import { LOG_LEVELS, type LogLevel } from '../runtime/logger.ts';
import type { LogFormat, LogSettings } from './config/log-settings.ts';
import type { LogOutput } from './log-output.ts';

/** Unless it is told otherwise, it writes readably on a terminal, and as JSON lines elsewhere. */
export async function createLogger(
  level: LogLevel,
  output: LogOutput,
  { format = output.isTerminal ? 'plaintext' : 'json', file }: Partial<LogSettings> = {},
): Promise<Logger & { setLevel(level: LogLevel): void }> {
  const targets = [
    ...(file && level === 'silent' ? [] : [{ level, format, output }]),
    ...(file ? [{ ...file, output: new (await import('./log-file.ts')).LogFile(file) }] : []),
  ];
  const least = LOG_LEVELS.find((candidate) => targets.some(({ level }) => level === candidate)) ?? level;
  const streams = await Promise.all(
    targets.map(async (target) => ({
      // The logger itself filters at the lowest level. A stream cannot be given that level, because it may be `silent`.
      level: (target.level === least ? 'debug' : target.level) as Level,
      stream: await inFormat(target.format, target.output, target.output === output && output.isTerminal),
    })),
  );
  const formatters = { level: (label: string) => ({ level: label }) };
  const destination = multistream(streams);
  const logger = pino({ level: least, formatters, timestamp: stdTimeFunctions.isoTime }, destination);
  for (const target of targets) {
    target.output.onRecovered = (dropped) =>
      logger.warn({ dropped }, 'Lines of this log were dropped, because it could not be written');
  }
  // As in RabbitMQ, the new level holds for every log. Pino keeps a stream's level as a number.
  const setLevel = (level: LogLevel): void => {
    for (const stream of destination.streams) Object.assign(stream, { level: 0 });
    logger.level = level;
  };
  return Object.assign(logger, { setLevel });
}

async function inFormat(format: LogFormat, output: DestinationStream, isTerminal: boolean): Promise<DestinationStream> {
  if (format === 'json') return output;
  const { prettyFactory } = await import('pino-pretty');
  const style = isTerminal ? { translateTime: 'SYS:HH:MM:ss' } : { translateTime: 'SYS:standard', colorize: false };
  const prettify = prettyFactory({ ...style, singleLine: true, ignore: 'pid,hostname' });
  return { write: (line) => output.write(prettify(line)) };
}
