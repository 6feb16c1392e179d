import { text } from 'node:stream/consumers';
import type { ParseArgsConfig } from 'node:util';
import { Exit, Failure } from './failure.ts';
import type { Output } from './output.ts';
import { type Json, path, type Remote } from './remote.ts';

export const OPTIONS = {
  node: { type: 'string', short: 'n' },
  url: { type: 'string' },
  vhost: { type: 'string', short: 'p' },
  timeout: { type: 'string', short: 't' },
  formatter: { type: 'string' },
  quiet: { type: 'boolean', short: 'q' },
  silent: { type: 'boolean', short: 's' },
  help: { type: 'boolean', short: 'h' },
  'no-table-headers': { type: 'boolean' },
  'apply-to': { type: 'string' },
  priority: { type: 'string' },
  description: { type: 'string' },
  tags: { type: 'string' },
  'default-queue-type': { type: 'string' },
  user: { type: 'string' },
  'pre-hashed-password': { type: 'boolean' },
  'if-empty': { type: 'boolean' },
  'if-unused': { type: 'boolean', short: 'u' },
  global: { type: 'boolean' },
  // Scripts give these, and they change nothing here.
  'erlang-cookie': { type: 'string' },
  format: { type: 'string' },
  pid: { type: 'string', short: 'P' },
  longnames: { type: 'boolean', short: 'l' },
  online: { type: 'boolean' },
  offline: { type: 'boolean' },
  local: { type: 'boolean' },
  'table-headers': { type: 'boolean' },
  enabled: { type: 'boolean', short: 'e' },
  'explicitly-enabled': { type: 'boolean', short: 'E' },
  minimal: { type: 'boolean', short: 'm' },
} as const satisfies ParseArgsConfig['options'];

export type Options = {
  readonly [Name in keyof typeof OPTIONS]?: (typeof OPTIONS)[Name]['type'] extends 'string' ? string : boolean;
};

export interface Invocation {
  readonly options: Options;
  readonly vhost: string;
  readonly remote: Remote;
  readonly timeoutMs: number;
  /** Says what is about to be done, unless the output is to be quiet. */
  announce(line: string): void;
}

type Outcome = Output | undefined | Promise<Output | undefined> | Promise<void>;

/** `usage` gives the arguments, as `<needed> [optional] [any...]`. */
export type Command = BrokerCommand | LoneCommand;

export interface BrokerCommand {
  readonly usage: string;
  /** Whether it waits for a broker that is not there yet. */
  readonly waits?: true;
  run(invocation: Invocation, ...args: string[]): Outcome;
}

/** One that needs no broker. */
export interface LoneCommand {
  readonly usage: string;
  runAlone(options: Options, ...args: string[]): Outcome;
}

export type Commands = Record<string, Command>;

export async function existingVhost(
  { remote, vhost }: Invocation,
  exitCode: number = Exit.unavailable,
): Promise<string> {
  if (await remote.lookUp(path`/vhosts/${vhost}`)) return vhost;
  throw new Failure(exitCode, `Virtual host '${vhost}' does not exist`);
}

export async function existingUser(
  { remote }: Invocation,
  name: string,
  exitCode: number = Exit.noUser,
): Promise<Json> {
  const user = await remote.lookUp(path`/users/${name}`);
  if (!user) throw new Failure(exitCode, `User "${name}" does not exist`);
  return user;
}

/** A password that is left out comes from standard input, where no list of processes shows it. */
export async function passwordFrom(given: string | undefined): Promise<string> {
  if (given === undefined && process.stdin.isTTY) {
    throw new Failure(Exit.usage, 'give the password as an argument, or pipe it in');
  }
  const password = given ?? (await text(process.stdin)).replace(/\r?\n$/, '');
  if (password === '') throw new Failure(Exit.usage, 'the password is empty');
  return password;
}

export function jsonArgument(given: string): Json {
  try {
    const json: unknown = JSON.parse(given);
    if (typeof json === 'object' && json !== null && !Array.isArray(json)) return json as Json;
  } catch {
    // The refusal is the same as for JSON of another kind.
  }
  throw new Failure(Exit.unavailable, `This is not a JSON object: ${given}`);
}
