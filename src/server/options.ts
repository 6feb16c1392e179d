/// <reference lib="esnext.disposable" preserve="true" />

import { VERSION_NAMES, type VersionName } from '../core/version/versions.ts';
import type { Logger } from '../runtime/logger.ts';
import { checkOptionNames } from '../runtime/option-names.ts';
import type { Messaging, Streams } from './embedded/types.ts';

export interface BrokerOptions {
  /** The address to listen on. By default 127.0.0.1, and ::1 too where there is IPv6. */
  readonly host?: string | undefined;
  /** The AMQP port, by default 5672. 0 picks a free one. */
  readonly port?: number | undefined;
  /** The HTTP port. Without one, none is opened. 0 picks a free one. */
  readonly httpPort?: number | undefined;
  /** The MQTT port. Without one, none is opened. 0 picks a free one, here and for the next three. */
  readonly mqttPort?: number | undefined;
  /** The STOMP port. */
  readonly stompPort?: number | undefined;
  /** The port for MQTT over WebSocket. */
  readonly webMqttPort?: number | undefined;
  /** The port for STOMP over WebSocket. */
  readonly webStompPort?: number | undefined;
  /** The folder to store in. Without one, everything is kept in memory and goes with the broker. */
  readonly dataDir?: string | undefined;
  /** Vhosts to create beside `/`. */
  readonly vhosts?: readonly string[] | undefined;
  /** Users, vhosts, queues and so on, as RabbitMQ exports them: the object, or the path of a file or a folder. */
  readonly definitions?: object | string | undefined;
  /** The version of RabbitMQ to imitate, by default 4.2. */
  readonly rabbitmqVersion?: VersionName | undefined;
  /** A pino logger, or anything with its `debug`, `info`, `warn` and `error`. By default nothing is logged. */
  readonly logger?: Logger | undefined;
}

/** Each is undefined unless its protocol is on. */
export interface ProtocolAddresses {
  /** With the credentials in it, as is `stompUrl`. */
  readonly mqttUrl: string | undefined;
  readonly mqttPort: number | undefined;
  readonly stompUrl: string | undefined;
  readonly stompPort: number | undefined;
  /** Such as `ws://127.0.0.1:15675/ws`. */
  readonly webMqttUrl: string | undefined;
  readonly webStompUrl: string | undefined;
}

export interface RunningBroker extends Messaging, ProtocolAddresses, AsyncDisposable {
  /** For any AMQP client, with the credentials in it. */
  readonly url: string;
  /** The AMQP port. */
  readonly port: number;
  /** Only if `httpPort` was given. */
  readonly httpUrl: string | undefined;
  readonly streams: Streams;
  /** Closes clients with 320 and stores what remains. Afterwards nothing of the broker keeps the process alive. */
  close(): Promise<void>;
}

const isPort = (value: unknown): boolean => Number.isInteger(value) && Number(value) >= 0 && Number(value) <= 65_535;
const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';
const isName = (value: unknown): boolean => isText(value) && Buffer.byteLength(value) <= 255;
const isLogger = (value: unknown): boolean =>
  ['debug', 'info', 'warn', 'error'].every((level) => typeof Object(value)[level] === 'function');

type Rule = [accepts: (value: unknown) => boolean, wanted: string];

const PORT: Rule = [isPort, 'a whole number from 0 to 65535'];

const COMMON_RULES: Record<Exclude<keyof BrokerOptions, 'dataDir'>, Rule> = {
  host: [isText, 'a host name or address'],
  port: PORT,
  httpPort: PORT,
  mqttPort: PORT,
  stompPort: PORT,
  webMqttPort: PORT,
  webStompPort: PORT,
  vhosts: [(value) => Array.isArray(value) && value.every(isName), 'an array of names of 1 to 255 bytes'],
  definitions: [(value) => isText(value) || (typeof value === 'object' && value !== null), 'an object or a path'],
  rabbitmqVersion: [(value) => VERSION_NAMES.some((name) => name === value), `one of '${VERSION_NAMES.join("', '")}'`],
  logger: [isLogger, 'an object with the methods debug, info, warn and error'],
};

const RULES: Record<string, Rule> = { ...COMMON_RULES, dataDir: [isText, 'the path of a folder'] };
export const TEST_RULES: Record<string, Rule> = {
  ...COMMON_RULES,
  clock: [(value) => value === 'real' || value === 'manual', "'real' or 'manual'"],
  remoteLinks: [(value) => typeof value === 'boolean', 'true or false'],
  config: [isText, 'the path of a rabbitmq.conf'],
  messages: [isText, 'the path of an export'],
};

/** Checks the options at run time, for callers without TypeScript. */
export function checkOptions(options: object, rules = RULES): void {
  checkOptionNames(options, Object.keys(rules));
  for (const [name, value] of Object.entries(options)) {
    const [accepts, wanted] = rules[name] as Rule;
    if (value !== undefined && !accepts(value)) throw new TypeError(`The option '${name}' must be ${wanted}.`);
  }
}
