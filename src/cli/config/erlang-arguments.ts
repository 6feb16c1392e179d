// Settings that are given as arguments of the Erlang runtime: `-APPLICATION KEY VALUE [KEY VALUE …]`.
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Environment } from '../../server/config/conf-file.ts';
import type { Entry } from '../../server/config/layers.ts';

const VARIABLES = ['RABBITMQ_SERVER_ERL_ARGS', 'RABBITMQ_SERVER_START_ARGS', 'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS'];

/** These mean the same as the keys of rabbitmq.conf. Any other becomes `erlang.APPLICATION.KEY`. */
const SAME_AS_KEYS = [
  'load_definitions',
  'heartbeat',
  'channel_max',
  'frame_max',
  'max_message_size',
  'consumer_timeout',
];

/** Flags that name a file of further settings. */
const FILE_FLAGS = ['-config', '-configfd', '-conf', '-conf_advanced', '-args_file'];
const FLAG = /^[-+][A-Za-z]/;
const TOKEN = /"[^"]*"|'[^']*'|\s+|./gs;

export function erlangEntriesOf(env: Environment): Entry[] {
  return VARIABLES.flatMap((place) => [...entriesIn(wordsOf(env[place] ?? '', place), place)]);
}

function* entriesIn(words: string[], place: string): Generator<Entry> {
  let flag = '';
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (FILE_FLAGS.includes(word)) {
      throw new InvalidInput(`${place}: Leveret does not read the file of ${word}. Move its settings to rabbitmq.conf`);
    }
    if (FLAG.test(word)) flag = word;
    else if (flag.startsWith('-rabbit')) yield entryOf(flag.slice(1), word, words.shift(), place);
  }
}

function entryOf(application: string, name: string, value: string | undefined, place: string): Entry {
  if (!/^\w+$/.test(name) || value === undefined || FLAG.test(value)) {
    throw new InvalidInput(`${place}: -${application} must be followed by pairs of a key and a value`);
  }
  if (name === 'loopback_users' && /^\[\s*\]$/.test(value)) return { key: name, value: 'none', place };
  return { key: SAME_AS_KEYS.includes(name) ? name : `erlang.${application}.${name}`, value, place };
}

/** Splits at white space that is outside quotes and brackets, and takes the outer quotes off each word. */
function wordsOf(text: string, place: string): string[] {
  const words = [''];
  let depth = 0;
  for (const [token] of text.matchAll(TOKEN)) {
    if (token === '[' || token === '{') depth++;
    if (token === ']' || token === '}') depth--;
    words.push(depth === 0 && token.trim() === '' ? '' : words.pop() + token);
  }
  if (depth !== 0) throw new InvalidInput(`${place}: its brackets do not match`);
  return words.filter(Boolean).map((word) => word.replace(/^[\\'"]+|[\\'"]+$/g, ''));
}
