// Settings that are given as arguments of the Erlang runtime: `-APPLICATION KEY VALUE [KEY VALUE …]`.
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { entriesOfSetting } from '../../server/config/erlang/entries.ts';
import { parseTerm, type Term } from '../../server/config/erlang/terms.ts';
import type { Entry } from '../../server/config/layers.ts';

/** Flags that name a file of further settings. */
const FILE_FLAGS = ['-config', '-configfd', '-conf', '-conf_advanced', '-args_file'];
const FLAG = /^[-+][A-Za-z]/;
const TOKEN = /"[^"]*"|'[^']*'|\s+|./gs;

export function erlangEntriesOf(text: string, place: string): Entry[] {
  // A compose file's list of variables keeps the quotes around a whole value.
  const unwrapped = text.trim().replace(/^(['"])([-+].*)\1$/s, '$2');
  const words = wordsOf(unwrapped.replaceAll('\\"', '"'), place);
  const entries: Entry[] = [];
  let flag = '';
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (FILE_FLAGS.includes(word)) {
      throw new InvalidInput(`${place}: Leveret does not read the file of ${word}. Name it in RABBITMQ_CONFIG_FILE`);
    }
    if (FLAG.test(word)) flag = word;
    else if (/^-(rabbit|ssl$)/.test(flag)) entries.push(...entriesOf(flag.slice(1), word, words.shift(), place));
  }
  return entries;
}

function entriesOf(application: string, name: string, value: string | undefined, place: string): Entry[] {
  if (!/^\w+$/.test(name) || value === undefined || FLAG.test(value)) {
    throw new InvalidInput(`${place}: -${application} must be followed by pairs of a key and a value`);
  }
  return entriesOfSetting(application, name, termOf(value, place));
}

/** Shells and compose files leave a value with one pair of quotes more or less, so plain text is taken with any number. */
function termOf(word: string, place: string): Term {
  const text = word.replace(/^(['"])(['"]?)(.*)\2\1$/s, '$3');
  return /^([[{]|<<|#\{)/.test(text) ? parseTerm(text, () => place) : { kind: 'text', text, place };
}

/** Splits at white space that is outside quotes and brackets. */
function wordsOf(text: string, place: string): string[] {
  const words = [''];
  let depth = 0;
  for (const [token] of text.matchAll(TOKEN)) {
    if (token === '[' || token === '{') depth++;
    if (token === ']' || token === '}') depth--;
    words.push(depth === 0 && token.trim() === '' ? '' : words.pop() + token);
  }
  if (depth !== 0) throw new InvalidInput(`${place}: its brackets do not match`);
  return words.filter(Boolean);
}
