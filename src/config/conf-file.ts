// The syntax of rabbitmq.conf.
import { readdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { literally } from '../pattern/pattern.ts';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { isFolder } from '../runtime/read-bytes.ts';
import type { Entry } from './layers.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

const MAX_INCLUDE_DEPTH = 8;
const ASSIGNMENT = /^([^\s=#]+)\s*=\s*(?:'(.*?)'\s*(?:#.*)?$|([^#]*))/;
const INCLUDE = /^include\s+([^#]*[^#\s])/;

/** No error quotes a line, which may hold a password. */
export async function readConfFile(path: string, env: Environment, depth = 0): Promise<Entry[]> {
  const { linesOf, readLooseText, UNREADABLE } = await import('../runtime/text-file.ts');
  const entries: Entry[] = [];
  for (const [index, untrimmed] of linesOf(await readLooseText(path)).entries()) {
    const [line, place] = [untrimmed.trim(), `${path}:${index + 1}`];
    if (line === '' || line.startsWith('#')) continue;
    const [, key, quoted, bare = ''] = ASSIGNMENT.exec(line) ?? [];
    const included = INCLUDE.exec(line)?.[1];
    const value = quoted ?? bare.trim();
    if (value.includes(UNREADABLE) || line.includes('\0')) {
      throw new InvalidInput(`${place}: this is not UTF-8. Save the file as UTF-8`);
    } else if (key !== undefined) {
      entries.push({ key, value: expand(value, env, place), place });
    } else if (included === undefined) {
      throw new InvalidInput(`${place}: expected a line like 'key = value'`);
    } else if (depth >= MAX_INCLUDE_DEPTH) {
      throw new InvalidInput(`${place}: files include each other more than ${MAX_INCLUDE_DEPTH} deep`);
    } else {
      const files = await filesAt(resolve(dirname(path), included));
      for (const file of files) entries.push(...(await readConfFile(file, env, depth + 1)));
    }
  }
  return entries;
}

/** A file; the `.conf` files of a folder; or those that match a name with `*`. In the order of their names. */
export async function filesAt(path: string): Promise<string[]> {
  if (await isFolder(path)) return filesAt(join(path, '*.conf'));
  if (!basename(path).includes('*')) return [path];
  const pattern = new RegExp(`^(?!\\.)${basename(path).split('*').map(literally).join('.*')}$`);
  const names = await readdir(dirname(path)).catch((error) => {
    if (error.code === 'ENOENT') return [];
    throw new InvalidInput(`${dirname(path)} cannot be read (${error.message})`);
  });
  return names
    .filter((name) => pattern.test(name))
    .sort()
    .map((name) => join(dirname(path), name));
}

function expand(value: string, env: Environment, place: string): string {
  return value.replace(/\$\((\w+)\)/g, (_, name: string) => {
    const text = env[name];
    if (text === undefined) throw new InvalidInput(`${place}: the environment variable ${name} is not set`);
    return text;
  });
}
