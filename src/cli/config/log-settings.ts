import { resolve } from 'node:path';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { LogLevel } from '../../runtime/logger.ts';
import type { Layers } from '../../server/config/layers.ts';
import { flag, integer, logLevel, oneOf, text } from '../../server/config/values.ts';

export type LogFormat = 'json' | 'plaintext';

/** When a log file is rotated, in local time. A part that is undefined matches any. */
export interface RotationTime {
  readonly hour?: number;
  readonly minute: number;
  readonly weekday?: number;
  readonly day?: number | 'last';
}

export interface LogFileSettings {
  readonly path: string;
  readonly level: LogLevel;
  readonly format: LogFormat;
  /** 0 is no limit. */
  readonly maxBytes: number;
  readonly rotatesAt: RotationTime | undefined;
  /** How many rotated files are kept. */
  readonly count: number;
  readonly compresses: boolean;
}

export interface LogSettings {
  readonly level: LogLevel;
  /** Undefined means plain text on a terminal, and JSON otherwise. */
  readonly format: LogFormat | undefined;
  readonly stream: 'stdout' | 'stderr';
  readonly file: LogFileSettings | undefined;
}

const MAX_ROTATED_FILES = 10_000;

/** These paths mean the process's own streams, because they cannot be opened under systemd or in the image. */
const STANDARD_STREAMS = new Map<string, LogSettings['stream']>([
  [resolve('/dev/stdout'), 'stdout'],
  [resolve('/dev/stderr'), 'stderr'],
]);

const format = oneOf(['json', 'plaintext']);

export function logSettingsOf(layers: Layers, defaultFolder: string): LogSettings {
  const defaultLevel = layers.get('log.default.level', logLevel) ?? 'info';
  const level = layers.get('log.console.level', logLevel) ?? defaultLevel;
  const isOn = layers.get('log.console', flag) ?? true;
  // A flag or a variable that sets the level turns the console on again.
  const isAskedFor = /^(the command line|LEVERET_LOG_LEVEL)$/.test(layers.latestOf(['log.console.level'])?.place ?? '');
  const settings: LogSettings = {
    level: isOn || isAskedFor ? level : 'silent',
    format: layers.get('log.console.formatter', format),
    stream: layers.get('log.console.stdio', oneOf(['stdout', 'stderr'])) ?? 'stdout',
    file: fileOf(layers, layers.get('log.dir', text) ?? defaultFolder, defaultLevel, !isOn),
  };
  const { file } = settings;
  const stream = STANDARD_STREAMS.get(file?.path ?? '');
  if (!file || !stream) return settings;
  if (settings.level !== 'silent') return { ...settings, file: undefined };
  return { level: file.level, format: file.format, stream, file: undefined };
}

function fileOf(
  layers: Layers,
  folder: string,
  defaultLevel: LogLevel,
  isOnlyLog: boolean,
): LogFileSettings | undefined {
  const name = layers.get('log.file', text) ?? (isOnlyLog ? 'rabbit.log' : 'false');
  const file = {
    path: resolve(folder, name),
    level: layers.get('log.file.level', logLevel) ?? defaultLevel,
    format: layers.get('log.file.formatter', format) ?? 'json',
    maxBytes: layers.get('log.file.rotation.size', integer(0)) ?? 0,
    rotatesAt: layers.get('log.file.rotation.date', rotationTime),
    count: layers.get('log.file.rotation.count', integer(0, MAX_ROTATED_FILES)) ?? 0,
    compresses: layers.get('log.file.rotation.compress', flag) ?? false,
  };
  return name === 'false' || file.level === 'silent' ? undefined : file;
}

/** The notation of newsyslog: `$H30`, `$D0`, `$W6D23`, `$M1D0` or `$MLD0`. */
function rotationTime(given: string): RotationTime | undefined {
  if (given === '') return undefined;
  const pattern = /^\$(?=.)(?:W([0-6])|M(L|[1-9]|[12]\d|3[01]))?(?:D([01]?\d|2[0-3]))?(?:H([0-5]?\d))?$/i;
  const [whole, weekday, day, hour, minute = '0'] = pattern.exec(given) ?? [];
  if (!whole) throw new InvalidInput(`must be a time such as $D0, $W6D23 or $M1D0, not '${given}'`);
  return {
    minute: Number(minute),
    ...((weekday ?? day ?? hour) && { hour: Number(hour ?? 0) }),
    ...(weekday && { weekday: Number(weekday) }),
    ...(day && { day: Number(day) || 'last' }),
  };
}
