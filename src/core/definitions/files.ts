import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { isFolder, readBytes } from '../../runtime/read-bytes.ts';
import { errorText } from '../../runtime/startup-error.ts';
import { textOf } from '../../runtime/text-file.ts';
import type { Source } from './document.ts';
import { parseDefinitions } from './json.ts';

/** A file, or the `.json` files of a folder in the order of their names. */
export async function readSources(path: string): Promise<Source[]> {
  if (!(await isFolder(path))) return [await readSource(path)];
  const entries = await readdir(path).catch((error) => {
    throw new InvalidInput(`${path} cannot be read (${errorText(error)})`);
  });
  const names = entries.filter((name) => /^[^.].*\.json$/i.test(name)).sort();
  if (names.length === 0) throw new InvalidInput(`the folder ${path} holds no .json file`);
  return Promise.all(names.map((name) => readSource(join(path, name))));
}

async function readSource(origin: string): Promise<Source> {
  const bytes = await readBytes(origin);
  try {
    return { origin, json: parseDefinitions(textOf(bytes)) };
  } catch (error) {
    throw new InvalidInput(`${origin} is ${errorText(error)}`);
  }
}
