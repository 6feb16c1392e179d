// Version 1 writes `declare queue name=jobs`. Version 2 writes `declare queue --name jobs`, or `queues declare …`.
import { parseArgs } from 'node:util';
import { InvalidInput } from '../../../runtime/invalid-input.ts';
import type { AdminCommand, Fields } from './command.ts';
import { type AdminOptions, OPTIONS, optionNamed } from './options.ts';

export interface CommandLine {
  readonly options: AdminOptions;
  /** Undefined if the line has only options, or asks for help. */
  readonly command: AdminCommand | undefined;
  readonly fields: Fields;
  /** Columns, or a file. */
  readonly words: string[];
}

/** The fields that version 2 gives without a value. */
const FLAG_FIELDS = ['tracing', 'stdin', 'stdout'];

const VERSION_2_NAMES = new Map([
  ['publish message', 'publish'],
  ['get messages', 'get'],
  ['definitions export', 'export'],
  ['definitions import', 'import'],
  ['export definitions', 'export'],
  ['import definitions', 'import'],
  ['definitions export_from_vhost', 'export'],
  ['definitions import_into_vhost', 'import'],
  ['exchanges bind', 'declare binding'],
  ['exchanges unbind', 'delete binding'],
  ['declare permissions', 'declare permission'],
  ['delete permissions', 'delete permission'],
]);

const snakeCase = (name: string): string => name.replaceAll('-', '_');
const singular = (noun: string): string => noun.replace(/ies$/, 'y').replace(/s$/, '');

function fieldsOf({ required = '', optional = '' }: AdminCommand): string[] {
  return `${required} ${optional}`.split(' ').filter(Boolean);
}

export function parseCommandLine(args: string[], commands: ReadonlyMap<string, AdminCommand>): CommandLine {
  const tokens = tokensOf(args, [...commands.values()].flatMap(fieldsOf));
  const positionals = tokens.flatMap((token) => (token.kind === 'positional' ? token : []));
  const [first, second] = positionals;
  const wantsHelp = first?.value === 'help' || tokens.some((token) => token.kind === 'option' && token.name === 'help');
  if (wantsHelp) return { options: { help: 'true' }, command: undefined, fields: {}, words: [] };

  const isVersion1 = positionals.some(({ value }) => value.includes('='));
  const hasFile = args.some((arg) => /^--(file|stdin|stdout)\b/.test(arg));
  const [command, nameLength] = first ? commandOf(first.value, second?.value ?? '', hasFile, commands) : [];
  const known = command ? fieldsOf(command) : [];
  const options: AdminOptions = {};
  const fields: Fields = {};
  for (const token of tokens) {
    if (token.kind !== 'option') continue;
    const name = snakeCase(token.name);
    const option = optionNamed(name);
    // In version 2, `--password` before the command is the login's, and after it the new user's.
    const mayBeField = first && token.index > first.index && token.rawName.startsWith('--') && !isVersion1;
    const isField = mayBeField && known.includes(name) && name !== 'vhost';
    const isFlag = isField ? FLAG_FIELDS.includes(name) : option && OPTIONS[option].isFlag;
    if (!isField && !option) throw new InvalidInput(`the option ${token.rawName} is not recognised`);
    if (token.value === undefined && !isFlag) throw new InvalidInput(`the option ${token.rawName} needs a value`);
    if (isField) fields[name] = token.value ?? 'true';
    else if (option) options[option] = token.value ?? 'true';
  }

  const words = positionals.slice(nameLength).map(({ value }) => value);
  if (command?.words) return { options, command, fields, words };
  for (const word of words) {
    // The word is not quoted, because it may be a password.
    if (!word.includes('=')) throw new InvalidInput('each argument must have the form name=value');
    const [name = '', ...value] = word.split('=');
    if (!known.includes(snakeCase(name))) {
      throw new InvalidInput(`the argument "${name}" is not recognised. There are ${known.join(', ')}`);
    }
    fields[snakeCase(name)] = value.join('=');
  }
  return { options, command, fields, words: [] };
}

function tokensOf(args: string[], fields: string[]) {
  const options: Record<string, { type: 'string' | 'boolean'; short?: string }> = {};
  const add = (name: string, isFlag: boolean | undefined, short?: string): void => {
    const type = isFlag ? 'boolean' : 'string';
    options[name] = { type };
    options[name.replaceAll('_', '-')] = { type, ...(short && { short }) };
  };
  for (const name of fields) add(name, FLAG_FIELDS.includes(name));
  for (const [name, { isFlag, short, aliases = [] }] of Object.entries(OPTIONS)) {
    add(name, isFlag, short);
    for (const alias of aliases) add(alias, isFlag);
  }
  // Strict parsing would refuse a value that starts with a dash, such as a priority of -1.
  return parseArgs({ args, options, strict: false, tokens: true }).tokens;
}

/** Returns the command, and how many words its name has. */
function commandOf(
  first: string,
  second: string,
  hasFile: boolean,
  commands: ReadonlyMap<string, AdminCommand>,
): [AdminCommand, number] {
  const both = `${first} ${second}`;
  // In version 1, `export definitions` writes a file of that name.
  const namesFile = second === 'definitions' && !hasFile;
  const names = [both, `${second} ${first}`, `${second} ${singular(first)}`, VERSION_2_NAMES.get(both) ?? ''];
  const command = namesFile ? undefined : names.map((name) => commands.get(name)).find(Boolean);
  if (command) return [command, 2];
  const short = commands.get(first);
  if (short) return [short, 1];
  throw new InvalidInput(`there is no command '${`${first} ${second.split('=')[0]}`.trim()}'. 'help' lists them all`);
}
