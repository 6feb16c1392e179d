import { parseJsonExactly } from '../../../core/definitions/json.ts';
import { exactJsonOf } from '../../../message/exact-json.ts';
import { InvalidInput } from '../../../runtime/invalid-input.ts';
import { errorText } from '../../../runtime/startup-error.ts';
import { type ApiClient, type ApiResponse, reasonOf } from '../api-client.ts';
import type { AdminOptions } from './options.ts';

export type Fields = Partial<Record<string, string>>;

export interface AdminCall {
  readonly api: ApiClient;
  readonly options: AdminOptions;
  /** The vhost to declare in or delete from. */
  readonly vhost: string;
  readonly fields: Fields;
  readonly words: string[];
  /** Prints a status line, unless the output is quiet. */
  announce(line: string): void;
}

export interface AdminCommand {
  /** The names of its fields, with spaces between them. */
  readonly required?: string;
  readonly optional?: string;
  /** What it takes in place of `name=value` arguments, as the help shows it. */
  readonly words?: string;
  run(call: AdminCall): Promise<void>;
}

export type AdminCommands = Record<string, AdminCommand>;

/** The broker has refused a request. */
export class Refused extends Error {}

/** Throws unless the answer is a success, in the words that scripts know from RabbitMQ's tool. */
export async function request(call: AdminCall, method: string, route: string, body?: object): Promise<ApiResponse> {
  const bytes = body === undefined || Buffer.isBuffer(body) ? body : Buffer.from(exactJsonOf(body));
  const response = await call.api.attempt(method, route, bytes);
  const { status } = response;
  if (status < 300 || (status === 404 && method === 'DELETE' && call.options.idempotently === 'true')) return response;
  if (status === 401) throw new Refused(`Access refused: /api${route} (${reasonOf(response)})`);
  throw new Refused(status === 404 ? `Not found: /api${route}` : reasonOf(response));
}

/** Returns undefined for a field that was not given. */
export function jsonField({ fields }: AdminCall, name: string): unknown {
  const text = fields[name];
  try {
    return text === undefined ? undefined : parseJsonExactly(text);
  } catch (error) {
    throw new InvalidInput(`${name} is ${errorText(error)}`);
  }
}

export function flagField({ fields }: AdminCall, name: string): boolean | undefined {
  const text = fields[name]?.toLowerCase();
  if (text !== undefined && text !== 'true' && text !== 'false')
    throw new InvalidInput(`${name} must be true or false`);
  return text === undefined ? undefined : text === 'true';
}
