// Users' and vhosts' limits have the same routes.
import type { Invocation } from '../command.ts';
import type { Output } from '../output.ts';
import { type Json, path } from '../remote.ts';

export async function replaceLimits({ remote }: Invocation, route: string, limits: Json): Promise<void> {
  const [before] = await remote.get<{ value: Json }[]>(route);
  for (const [name, value] of Object.entries(limits)) await remote.send('PUT', route + path`/${name}`, { value });
  for (const name of Object.keys(before?.value ?? {})) {
    if (!Object.hasOwn(limits, name)) await remote.send('DELETE', route + path`/${name}`);
  }
}

export async function limitsReport(
  { remote, options }: Invocation,
  kind: 'user' | 'vhost',
  holder: string,
): Promise<Output> {
  const rows = await remote.get<Json[]>(options.global ? `/${kind}-limits` : path`/${kind}-limits/${holder}`);
  if (options.global) return { columns: [kind, 'limits'], rows: rows.map((row) => ({ ...row, limits: row.value })) };
  return { lines: [JSON.stringify(rows[0]?.value ?? {})], json: rows[0]?.value ?? {} };
}
