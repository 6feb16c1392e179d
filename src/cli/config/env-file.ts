// Reads rabbitmq-env.conf. RabbitMQ runs it in a shell. Here it is data: assignments, and nothing that needs running.
import { homedir, hostname } from 'node:os';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { linesOf, readLooseText, UNREADABLE } from '../../runtime/text-file.ts';
import { type Environment, notUtf8 } from '../../server/config/conf-file.ts';

/** The variables that the file may name without `RABBITMQ_`, of those that Leveret reads. */
const SHORT_NAME =
  /^(NODENAME|NODE_(PORT|IP_ADDRESS)|(ADVANCED_)?CONFIG_FILES?|MNESIA_(BASE|DIR)|SERVER_\w+_ARGS|DEFAULT_(USER|PASS|VHOST)|LOGS|LOG_BASE|PID_FILE|ENABLED_PLUGINS_FILE)$/;
/** Commands that set no variable, and whose effect is on the shell or on Erlang. */
const HARMLESS_COMMANDS = ['ulimit', 'umask', 'set', 'echo', ':'];
/** With a default after `:=`, even those commands set a variable. */
const ASSIGNING_EXPANSION = /\$\{\w+:?=/;
const MAX_VALUE_LENGTH = 65_536;

const WORD = String.raw`(?:'[^']*'|"(?:[^"\\]|\\[^])*"|\$\([^)]*\)|\$\{[^}]*\}|\x60[^\x60]*\x60|\\[^]|[^\s;'"\\\x60&|])+`;
const TOKEN = new RegExp(String.raw`(?:[ \t]|\\\n)+|#.*|(?<end>[\n;])|(?<word>${WORD})|(?<stray>[^])`, 'g');
const EXPANSION = String.raw`\$\([^)]*\)|\x60[^\x60]*\x60|\$\{[^}]*\}|\$\w+`;
const UNQUOTED_PART = new RegExp(String.raw`'[^']*'|"(?:[^"\\]|\\[^])*"|\\[^]|${EXPANSION}`, 'g');
const QUOTED_PART = new RegExp(String.raw`\\[$\x60"\\\n]|${EXPANSION}`, 'g');
const ASSIGNMENT = /^([A-Za-z_]\w*)=(.*)$/s;

/** Returns the environment with the file's variables added. As in RabbitMQ, a variable that is already set wins. */
export async function withEnvFile(path: string, env: Environment): Promise<Environment> {
  const assigned: Record<string, string> = {};
  for (const { words, place } of commandsOf(linesOf(await readLooseText(path)).join('\n'), path)) {
    if (HARMLESS_COMMANDS.includes(words[0] as string)) {
      if (words.some((word) => ASSIGNING_EXPANSION.test(word))) throw notAnAssignment(place);
      continue;
    }
    const isExport = words[0] === 'export';
    for (const word of words.slice(isExport ? 1 : 0)) {
      const [, name, written = ''] = ASSIGNMENT.exec(word) ?? [];
      if (name === undefined && isExport) continue;
      if (name === undefined) throw notAnAssignment(place);
      const variables = { HOME: homedir(), HOSTNAME: hostname(), ...env, ...assigned };
      const value = expanded(written.replace(/^~(?=\/|$)/, '$HOME'), UNQUOTED_PART, variables, place);
      if (value.includes(UNREADABLE)) throw notUtf8(place);
      if (value.length > MAX_VALUE_LENGTH)
        throw new InvalidInput(`${place}: ${name} is over ${MAX_VALUE_LENGTH} characters`);
      assigned[name] = value;
    }
  }
  const prefixed = Object.entries(assigned).flatMap(([name, value]) =>
    SHORT_NAME.test(name) ? [[`RABBITMQ_${name}`, value]] : [],
  );
  const fromFile: Environment = { ...Object.fromEntries(prefixed), ...assigned };
  return { ...env, ...Object.fromEntries(Object.entries(fromFile).filter(([name]) => !env[name])) };
}

function* commandsOf(source: string, path: string): Generator<{ words: string[]; place: string }> {
  let [words, line, firstLine]: [string[], number, number] = [[], 1, 1];
  for (const { 0: token, groups = {} } of `${source}\n`.matchAll(TOKEN)) {
    if (/['"`]/.test(groups.stray ?? '')) throw new InvalidInput(`${path}:${line}: a quote is not closed`);
    if (groups.stray) throw notAnAssignment(`${path}:${line}`);
    if (words.length === 0) firstLine = line;
    if (groups.word) words.push(groups.word);
    line += token.split('\n').length - 1;
    if (!groups.end || words.length === 0) continue;
    yield { words, place: `${path}:${firstLine}` };
    words = [];
  }
}

function expanded(written: string, parts: RegExp, variables: Environment, place: string): string {
  return written.replace(parts, (part) => {
    if (part.startsWith("'")) return part.slice(1, -1);
    if (part.startsWith('"')) return expanded(part.slice(1, -1), QUOTED_PART, variables, place);
    if (part.startsWith('\\')) return part.slice(1).replace('\n', '');
    const [, name, colon, fallback] = /^\$\{?(\w+)(?:(:?)-([^{]*))?\}?$/s.exec(part.replace(/\}$/, '')) ?? [];
    if (name !== undefined) {
      const value = colon ? variables[name] || undefined : variables[name];
      return value ?? expanded(fallback ?? '', parts, variables, place);
    }
    if (/^(\$\(|`)hostname( -s)?[)`]$/.test(part))
      return part.includes('-s') ? hostname().replace(/\..*/, '') : hostname();
    throw new InvalidInput(
      `${place}: this value needs a shell, and Leveret runs none. Write its result, or set it in the environment`,
    );
  });
}

function notAnAssignment(place: string): InvalidInput {
  return new InvalidInput(
    `${place}: expected NAME=value, with no space around the = and quotes around a value with spaces. Leveret does not run this file`,
  );
}
