import { exactJsonOf } from '../../message/exact-json.ts';
import { numberOf } from '../../runtime/count-words.ts';
import { type Columns, tableOf } from '../table.ts';
import type { Flags } from './flags.ts';
import type { Outcome } from './outcome.ts';
import { Search } from './search.ts';
import { clipped, durationOf, messagesOf, warn } from './words.ts';

const DEFAULT_LIMIT = 50;
/** A longer list is printed as several tables, so that it need not fit in memory. */
const TABLE_ROWS = 2000;
const MAX_CHARS = { name: 40, body: 60 };
const BODY_BYTES = 4 * MAX_CHARS.body;

interface Item {
  readonly id: number;
  readonly state: string;
  readonly partition?: number;
  readonly arrived_at: number;
  readonly due_at?: number;
  readonly delivery_count: number;
  readonly routing_key: string;
  readonly held_by: { consumer_tag: string | null; user: string; connection: string; since: number } | null;
  readonly properties: { readonly message_id?: string; readonly headers?: Record<string, unknown> };
  readonly payload: string;
  readonly payload_bytes: number;
  readonly payload_encoding: string;
}

const nameOf = (text: unknown): string => clipped(typeof text === 'string' ? text : '', MAX_CHARS.name);
const ageOf = (timeMs: number): string => durationOf(Date.now() - timeMs);

const COLUMNS: Columns<Item> = {
  ID: ({ id }) => String(id),
  PARTITION: ({ partition }) => partition?.toString(),
  STATE: ({ state, partition }) => (partition === undefined ? state : undefined),
  AGE: ({ arrived_at }) => ageOf(arrived_at),
  'DUE IN': ({ due_at }) => (due_at === undefined ? undefined : durationOf(due_at - Date.now())),
  DELIVERIES: ({ delivery_count }) => (delivery_count > 0 ? numberOf(delivery_count) : undefined),
  KEY: ({ routing_key }) => nameOf(routing_key),
  'MESSAGE ID': ({ properties }) => nameOf(properties.message_id),
  'LAST DEATH': lastDeathOf,
  'HELD BY': holderOf,
  BODY: bodyOf,
};

export async function list(name: string, flags: Flags): Promise<Outcome> {
  const search = new Search<Item>(name, { ...flags, limit: flags.limit ?? flags.id?.length ?? DEFAULT_LIMIT });
  const rows: Item[] = [];
  for await (const items of search.pages('search', flags.json ? {} : { truncate: BODY_BYTES })) {
    rows.push(...items);
    if (!flags.json && rows.length < TABLE_ROWS) continue;
    // A reader such as `head` has had enough. Any other failure to write sets the exit code by itself.
    if (!(await print(rows.splice(0), flags))) return 'done';
  }
  await print(rows, flags);
  const { found, examined, subject, isCutShort, shortcomings } = search;
  if (found === 0) warn(`Found nothing among ${messagesOf(examined)} in ${subject}.`);
  if (isCutShort) warn(`The list stops at ${messagesOf(found)}. For more, raise --limit.`);
  if (shortcomings.length === 0) return 'done';
  warn(...shortcomings);
  return 'incomplete';
}

/** Waits for a slow reader, and returns whether the output is still open. */
async function print(items: Item[], { json }: Flags): Promise<boolean> {
  if (items.length === 0) return true;
  const lines = json ? items.map(exactJsonOf) : tableOf(COLUMNS, items);
  return new Promise((resolve) => process.stdout.write(`${lines.join('\n')}\n`, (error) => resolve(!error)));
}

/** A client can write anything into `x-death`. */
function lastDeathOf({ properties }: Item): string | undefined {
  const { reason, queue, count } = Object(Object(properties.headers?.['x-death'])[0]);
  if (typeof queue !== 'string') return undefined;
  return `${nameOf(reason)} in ${nameOf(queue)}${typeof count === 'number' && count > 1 ? ` (${count} times)` : ''}`;
}

function holderOf({ held_by: holder }: Item): string | undefined {
  if (!holder) return undefined;
  const [address] = holder.connection.split(' -> ');
  return `${nameOf(holder.consumer_tag ?? 'a get')} (${nameOf(holder.user)}, ${address}) for ${ageOf(holder.since)}`;
}

function bodyOf({ payload, payload_bytes: size, payload_encoding: encoding }: Item): string {
  const bytes = Buffer.from(payload, encoding === 'base64' ? 'base64' : 'utf8');
  try {
    // Text that was cut inside a character comes as Base64 too.
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes, { stream: bytes.length < size });
    return clipped(text, MAX_CHARS.body);
  } catch {
    return `(binary, ${numberOf(size)} bytes)`;
  }
}
