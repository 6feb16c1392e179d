import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { readText } from '../runtime/text-file.ts';
import type { Source } from './document.ts';
import { parseJson } from './json.ts';

/** A file, or the `.json` files of a folder in the order of their names. */
export async function readSources(path: string): Promise<Source[]> {
  const isFolder = (await stat(path).catch(() => undefined))?.isDirectory();
  if (!isFolder) return [await readSource(path)];
  const names = (await readdir(path)).filter((name) => /^[^.].*\.json$/i.test(name)).sort();
  if (names.length === 0) throw new InvalidInput(`the folder ${path} holds no .json file`);
  return Promise.all(names.map((name) => readSource(join(path, name))));
}

async function readSource(origin: string): Promise<Source> {
  const text = await readText(origin);
  try {
    return { origin, json: parseJson(text) };
  } catch (error) {
    throw new InvalidInput(`${origin} is ${(error as Error).message}`);
  }
}
