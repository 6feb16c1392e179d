// Reads configuration files, and parses those in the format of rabbitmq.conf. No error quotes a line, because it may hold a password.
import { readdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { literally } from '../../runtime/pattern/pattern.ts';
import { isFolder, readBytes } from '../../runtime/read-bytes.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { Entry } from './layers.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

interface Assignment extends Entry {
  /** True for the content of a file and for Erlang's text, in which `$(` is ordinary text. */
  readonly isLiteral: boolean;
  readonly notes: string[];
}

const MAX_INCLUDE_DEPTH = 8;
/** As in RabbitMQ, the content tells the format of a file with any other name. */
const ERLANG_START = /^\s*[[%]/;
const OPEN_TRIPLE_QUOTES = /^[^=#]*=[ \t]*'''(?!.*''')/s;
const ASSIGNMENT = /^([^\s=#]+)\s*=\s*(.*)$/s;
const TRIPLE_QUOTED = /^'''\n*(.*?)\n*'''\s*(?:#.*)?$/s;
const QUOTED = /^'(?!'')(.*?)'\s*(?:#.*)?$/;
const INCLUDE = /^include\s+([^#]*[^#\s])/;
const FILE_REFERENCE = /^\$\(\s*<\s*(.*\S)\s*\)$/;
const REFERENCE = /\$\(([^)]*)\)/g;

/**
 * The settings of all the files, in order. A value may refer to a key of any of them. The values that are left out stay as
 * they are written, so the files and variables that they refer to need not exist.
 */
export async function readConfFiles(
  paths: string[],
  env: Environment,
  isLeftOut = (_key: string): boolean => false,
): Promise<{ entries: Entry[]; leftOut: Entry[]; notes: string[] }> {
  const all = (await Promise.all(paths.map((path) => readConfFile(path, 0, isLeftOut)))).flat();
  const assignments = all.filter(({ key }) => !isLeftOut(key));
  const byKey = new Map(assignments.map((assignment) => [assignment.key, assignment]));

  const expand = (assignment: Assignment, referrers: Assignment[]): string => {
    const { key, value, place, isLiteral } = assignment;
    if (isLiteral) return value;
    if (referrers.includes(assignment)) throw new InvalidInput(`${place}: the value of ${key} refers to itself`);
    return value.replace(REFERENCE, (_, reference: string) => {
      const name = withoutEscapes(reference.trim());
      const other = byKey.get(name);
      const text = other ? expand(other, [...referrers, assignment]) : env[name];
      if (typeof text !== 'string') throw unresolved(name, assignment);
      return text;
    });
  };
  const entries = assignments.map((assignment): Entry => {
    const { isLiteral, notes, ...entry } = assignment;
    return { ...entry, value: expand(assignment, []) };
  });
  const leftOut = all.filter(({ key }) => isLeftOut(key));
  return { entries, leftOut, notes: [...byKey.values()].flatMap(({ notes }) => notes) };
}

async function readConfFile(path: string, depth: number, isLeftOut: (key: string) => boolean): Promise<Assignment[]> {
  const { linesOf, readLooseText, UNREADABLE } = await import('../../runtime/text-file.ts');
  const lines = linesOf(await readLooseText(path));
  const statements = [...statementsOf(lines)];
  if (path.endsWith('.config') || ERLANG_START.test(statements[0]?.[1] ?? '')) {
    if (/^[\w.]+\s*=/.test(statements[0]?.[1] ?? '')) {
      throw new InvalidInput(`${path} has lines like 'key = value', so its name must end in .conf`);
    }
    const entries = (await import('./erlang/entries.ts')).entriesOfErlangFile(lines.join('\n'), path);
    const garbled = entries.find(({ key, value }) => (key + value).includes(UNREADABLE));
    if (garbled) throw notUtf8(garbled.place);
    return entries.map((entry) => ({ ...entry, isLiteral: true, notes: [] }));
  }
  const assignments: Assignment[] = [];
  for (const [lineNumber, statement] of statements) {
    const place = `${path}:${lineNumber}`;
    const [, key, written = ''] = ASSIGNMENT.exec(statement) ?? [];
    const included = INCLUDE.exec(statement)?.[1];
    const value = unquoted(written, place);
    if (value.includes(UNREADABLE) || key?.includes(UNREADABLE) || statement.includes('\0')) {
      throw notUtf8(place);
    } else if (key !== undefined) {
      const file = isLeftOut(key) ? undefined : FILE_REFERENCE.exec(value)?.[1];
      const content = file && (await readValueFile(resolve(dirname(path), file), place));
      const notes = notesOnValue(written).map((note) => `${place}: in ${key}, ${note}`);
      assignments.push({
        key: withoutEscapes(key),
        value: content ?? value,
        place,
        isLiteral: file !== undefined,
        notes,
      });
    } else if (included === undefined) {
      throw new InvalidInput(`${place}: expected a line like 'key = value'`);
    } else if (depth >= MAX_INCLUDE_DEPTH) {
      throw new InvalidInput(`${place}: files include each other more than ${MAX_INCLUDE_DEPTH} deep`);
    } else {
      const files = await filesAt(resolve(dirname(path), included));
      for (const file of files) assignments.push(...(await readConfFile(file, depth + 1, isLeftOut)));
    }
  }
  return assignments;
}

export const notUtf8 = (place: string): Error =>
  new InvalidInput(`${place}: this is not UTF-8. Save the file as UTF-8`);

/** The lines that are neither blank nor comments. A value in triple quotes joins the lines that it spans. */
function* statementsOf(lines: string[]): Generator<[lineNumber: number, statement: string]> {
  for (let next = 0; next < lines.length; ) {
    const lineNumber = next + 1;
    let statement = lines[next++] as string;
    while (OPEN_TRIPLE_QUOTES.test(statement) && next < lines.length) statement += `\n${lines[next++]}`;
    if (!/^\s*(#|$)/.test(statement)) yield [lineNumber, statement.trim()];
  }
}

function unquoted(written: string, place: string): string {
  if (!written.startsWith("'")) return written.replace(/#.*/s, '').trim();
  const value = (TRIPLE_QUOTED.exec(written) ?? QUOTED.exec(written))?.[1];
  if (value !== undefined) return value;
  throw new InvalidInput(`${place}: the value opens a quote, and must end with one. For several lines, use '''`);
}

/** Warns about forms that are read as in RabbitMQ, but seldom as the author meant. */
function notesOnValue(written: string): string[] {
  if (written.startsWith('"')) return ['the double quotes are part of the value. Only single quotes are taken off'];
  if (/^(?!')[^#]*[^#\s]#\S/.test(written))
    return ['the # starts a comment. To keep it, put the value in single quotes'];
  return [];
}

/** A dot within a name is written `\.`, as in `loopback_users.john\.doe`. */
const withoutEscapes = (key: string): string => key.replaceAll('\\.', '.');

function unresolved(name: string, { key, place }: Entry): InvalidInput {
  if (name.startsWith('<')) {
    return new InvalidInput(`${place}: $(<FILE) must be the whole value of ${key}, without double quotes`);
  }
  // Text that does not look like a variable is likely to be a piece of a password.
  return new InvalidInput(
    /^[A-Z_][A-Z\d_]*$/.test(name)
      ? `${place}: the environment variable ${name} is not set`
      : `${place}: the $(…) in ${key} names neither a setting nor an environment variable that is set`,
  );
}

/** Reads a file that holds one value, such as a Docker secret. Trailing line ends and blank lines are dropped. */
export async function readValueFile(path: string, place: string): Promise<string> {
  const { textOf } = await import('../../runtime/text-file.ts');
  try {
    const value = textOf(await readBytes(path)).replace(/[\r\n]\s*$/, '');
    // RabbitMQ would keep the space, but it is usually a mistake: `echo secret > file` adds one on Windows.
    if (/[ \t]$/.test(value)) throw new InvalidInput(`${path} has a space or a tab after the value. Remove it`);
    return value;
  } catch (error) {
    throw new InvalidInput(`${place}: the value cannot be taken from its file: ${errorText(error)}`);
  }
}

/** Expands a file, a folder (its `.conf` files) or a name with `*` into paths, sorted by name. */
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
