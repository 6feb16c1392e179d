// Shared by the commands for user limits and vhost limits, whose API routes have the same shape.

import { type Json, path } from '../api-client.ts';
import type { Invocation } from '../command.ts';
import type { Output } from '../output.ts';

export async function replaceLimits({ api }: Invocation, route: string, limits: Json): Promise<void> {
  const [before] = await api.get<{ value: Json }[]>(route);
  for (const [name, value] of Object.entries(limits)) await api.send('PUT', route + path`/${name}`, { value });
  for (const name of Object.keys(before?.value ?? {})) {
    if (!Object.hasOwn(limits, name)) await api.send('DELETE', route + path`/${name}`);
  }
}

export async function limitsReport(
  { api, options }: Invocation,
  kind: 'user' | 'vhost',
  name: string,
): Promise<Output> {
  const rows = await api.get<Json[]>(options.global ? `/${kind}-limits` : path`/${kind}-limits/${name}`);
  if (options.global) return { columns: [kind, 'limits'], rows: rows.map((row) => ({ ...row, limits: row.value })) };
  return { lines: [JSON.stringify(rows[0]?.value ?? {})], json: rows[0]?.value ?? {} };
}
