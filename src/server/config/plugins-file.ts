// RabbitMQ's `enabled_plugins`. The built-in plugins are always on, except those that have a switch.

import { existsSync } from 'node:fs';
import { BUILT_IN_PLUGINS, PLUGIN_SWITCHES } from '../../runtime/plugins.ts';
import { readLooseText } from '../../runtime/text-file.ts';
import { writeWhole } from '../whole-file.ts';
import type { Entry } from './layers.ts';

/** Root enables plugins in a Dockerfile, and the broker's user reads the file. */
const READABLE_BY_ALL = 0o644;

async function pluginsIn(path: string): Promise<string[]> {
  return (await readLooseText(path)).replace(/%.*/g, '').match(/\w+/g) ?? [];
}

export async function readPluginsFile(path: string): Promise<{ entries: Entry[]; notes: string[] }> {
  const plugins = await pluginsIn(path);
  const missing = plugins.filter((plugin) => !BUILT_IN_PLUGINS.includes(plugin) && !PLUGIN_SWITCHES.has(plugin));
  return {
    entries: [...PLUGIN_SWITCHES].flatMap(([plugin, key]) =>
      plugins.includes(plugin) ? { key, value: 'true', place: path } : [],
    ),
    notes: missing.length > 0 ? [`Leveret does not have these plugins: ${missing.join(', ')}`] : [],
  };
}

export async function setInPluginsFile(path: string, plugin: string, isListed: boolean): Promise<void> {
  const plugins = existsSync(path) ? await pluginsIn(path) : [];
  if (plugins.includes(plugin) === isListed) return;
  const changed = isListed ? [...plugins, plugin] : plugins.filter((other) => other !== plugin);
  await writeWhole(path, `[${changed.join(',')}].\n`, READABLE_BY_ALL);
}
