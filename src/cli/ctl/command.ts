import { text } from 'node:stream/consumers';
import { parseJson } from '../../core/definitions/json.ts';
import { errorText } from '../../runtime/startup-error.ts';
import { type ApiClient, type Json, path } from './api-client.ts';
import { CommandError, ExitCode } from './errors.ts';
import type { COMMAND_OPTIONS, Options } from './options.ts';
import type { Output } from './output.ts';

export interface Invocation {
  readonly options: Options;
  readonly vhost: string;
  readonly api: ApiClient;
  readonly timeoutMs: number;
  /** Prints a progress line, unless the output is quiet or JSON. */
  announce(line: string): void;
}

export type Outcome = Output | undefined | Promise<Output | undefined> | Promise<void>;

export type Command = BrokerCommand | OfflineCommand;

interface CommandHelp {
  readonly description: string;
  /** The arguments, as `<required> [optional] [repeated...]`. */
  readonly usage?: string;
  readonly options?: (keyof typeof COMMAND_OPTIONS)[];
  /** Printed at the end of the command's help. */
  readonly helpNote?: string;
}

export interface BrokerCommand extends CommandHelp {
  /** Whether the command retries until its timeout while no broker answers. */
  readonly waitsForBroker?: true;
  run(invocation: Invocation, ...args: string[]): Outcome;
  /** Answers in place of the usual error, when `stop_app` has stopped the broker. */
  whenAppStopped?(invocation: Invocation): Outcome;
}

/** A command that needs no running broker. */
interface OfflineCommand extends CommandHelp {
  runOffline(options: Options, ...args: string[]): Outcome;
}

export type Commands = Record<string, Command>;

export async function existingVhost(
  { api, vhost }: Invocation,
  exitCode: number = ExitCode.unavailable,
): Promise<string> {
  if (await api.getIfExists(path`/vhosts/${vhost}`)) return vhost;
  throw new CommandError(exitCode, `Virtual host '${vhost}' does not exist`);
}

export async function existingUser(
  { api }: Invocation,
  name: string,
  exitCode: number = ExitCode.noUser,
): Promise<Json> {
  const user = await api.getIfExists(path`/users/${name}`);
  if (!user) throw new CommandError(exitCode, `User "${name}" does not exist`);
  return user;
}

/**
 * Reads a missing password from standard input, which keeps it out of the process list. An empty one must be an
 * argument, because empty input is more likely a mistake.
 */
export async function passwordFrom(given: string | undefined): Promise<string> {
  if (given === undefined && process.stdin.isTTY) {
    throw new CommandError(ExitCode.usage, 'give the password as an argument, or pipe it in');
  }
  const password = given ?? (await text(process.stdin)).replace(/\r?\n$/, '');
  if (password === '' && given === undefined) throw new CommandError(ExitCode.usage, 'the password is empty');
  return password;
}

export function jsonArgument(given: string): Json {
  const json = anyJsonArgument(given);
  if (typeof json === 'object' && json !== null && !Array.isArray(json)) return json as Json;
  throw new CommandError(ExitCode.unavailable, 'This is not a JSON object');
}

/** An error names the place of the fault, and does not quote the text, which may have a password. */
export function anyJsonArgument(given: string): unknown {
  try {
    return parseJson(given);
  } catch (error) {
    throw new CommandError(ExitCode.unavailable, `This is ${errorText(error)}`);
  }
}
