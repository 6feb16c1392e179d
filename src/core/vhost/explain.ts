import leven from 'leven';
import { type FieldTable, showField } from '../../message/field.ts';
import type { Message } from '../../message/message.ts';
import type { BindingDefinition } from '../../storage/catalog/definitions.ts';
import { routerFactory, routingTypeOf } from '../exchange/exchange-types.ts';
import { isCondition, modeOf } from '../exchange/headers.ts';
import { Routable } from '../exchange/router.ts';
import { wordsOf } from '../exchange/topic.ts';
import { Queue } from '../queue/queue.ts';
import { implicitBinding } from './bindings.ts';
import type { Exchange } from './exchange.ts';
import type { VirtualHost } from './vhost.ts';

const MAX_MISSES = 5;
/** How many of each exchange's bindings are compared in the search for the nearest misses. */
const MAX_COMPARED = 10_000;
/** What a missing or an extra word in a topic counts for, beside a wrong letter. */
const EDITS_PER_WORD = 2;

interface Step {
  readonly exchange: Exchange;
  readonly outcome: 'matched' | 'alternate' | 'delayed' | 'unmatched';
  readonly bindings: BindingDefinition[];
}

interface Miss {
  readonly binding: BindingDefinition;
  readonly why: string;
  readonly distance: number;
}

export interface Explanation {
  /** The queues that the message reaches, including those that it reaches after a delay. */
  readonly queues: string[];
  /** The exchanges that the message passes, in order. */
  readonly steps: Step[];
  readonly misses: Miss[];
}

/** Says where a message would go, and why. It uses the real routers, and publishes nothing. */
export function explain(vhost: VirtualHost, first: Exchange, message: Message): Explanation {
  const routable = new Routable(message);
  const [steps, misses]: [Step[], Miss[]] = [[], []];
  const sinks = vhost.dispatcher.routeAfresh(first, message, (exchange, targets, alternate) => {
    const names = new Set(targets.map(({ name }) => name));
    const all =
      exchange.name === '' ? [...vhost.queues.keys()].map(implicitBinding) : vhost.bindings.list({ from: exchange });
    const matched = new Set(
      all.filter((binding) => names.has(binding.destination) && matches(exchange, binding, routable)),
    );
    for (const binding of all.slice(0, MAX_COMPARED))
      if (!matched.has(binding)) misses.push(missOf(exchange, binding, routable));

    const undelayed = alternate ? 'alternate' : matched.size > 0 ? 'matched' : 'unmatched';
    const outcome = exchange.delays?.holdsBack(routable) ? 'delayed' : undelayed;
    steps.push({ exchange, outcome, bindings: [...matched] });
  });
  const queues = sinks.filter((sink) => sink instanceof Queue).map(({ name }) => name);
  return { queues, steps, misses: misses.sort((a, b) => a.distance - b.distance).slice(0, MAX_MISSES) };
}

/** Whether a binding would match if it were the exchange's only one. */
function matches(
  { definition }: Exchange,
  binding: Pick<BindingDefinition, 'routingKey' | 'arguments'>,
  routable: Routable,
): boolean {
  const router = routerFactory(definition.type)<{ name: string }>(definition.arguments);
  const found: { name: string }[] = [];
  router.add({ ...binding, target: { name: '' } });
  router.route(routable, found);
  return found.length > 0;
}

function missOf(exchange: Exchange, binding: BindingDefinition, routable: Routable): Miss {
  const [key, wanted] = [routable.routingKey, binding.routingKey];
  switch (routingTypeOf(exchange.definition)) {
    case 'direct':
      return { binding, distance: leven(key, wanted), why: `the key is '${key}', not '${wanted}'` };
    case 'topic':
      return { binding, ...topicMiss(key, wanted) };
    case 'headers':
      return { binding, ...headersMiss(exchange, binding.arguments, routable) };
    default:
      return { binding, distance: Infinity, why: 'the exchange picks another' };
  }
}

function topicMiss(key: string, pattern: string): Omit<Miss, 'binding'> {
  const [words, parts] = [wordsOf(key), pattern.split('.')];
  const hash = parts.indexOf('#');
  // Words are compared from the start up to the first #, and from the end after it.
  const wordFor = (index: number): string | undefined =>
    hash < 0 || index < hash ? words[index] : words[words.length - parts.length + index];
  const needed = parts.filter((part) => part !== '#').length;
  const wrong = parts.findIndex((part, index) => part !== '*' && part !== '#' && part !== wordFor(index));
  const why =
    words.length < needed || (hash < 0 && words.length > needed) || wrong < 0
      ? `'${pattern}' needs ${hash < 0 ? '' : 'at least '}${needed} ${needed === 1 ? 'word' : 'words'}, and the key has ${words.length}`
      : `'${pattern}' has '${parts[wrong]}' where the key has '${wordFor(wrong)}'`;
  return { distance: topicDistance(words, parts), why };
}

/** The fewest edits that make the key fit the pattern. Each word that the two share lowers the result. */
function topicDistance(words: readonly string[], parts: string[]): number {
  // At each index, the edits that make that many words fit the parts so far.
  let edits = Array.from({ length: words.length + 1 }, (_, count) => count * EDITS_PER_WORD);
  for (const part of parts) {
    const before = edits;
    const gap = part === '#' ? 0 : EDITS_PER_WORD;
    edits = [(before[0] as number) + gap];
    for (const [index, word] of words.entries()) {
      const paired = (before[index] as number) + (part === '*' || part === '#' ? 0 : leven(word, part));
      edits.push(Math.min(paired, (before[index + 1] as number) + gap, (edits[index] as number) + gap));
    }
  }
  return (edits.at(-1) as number) / (1 + parts.filter((part) => words.includes(part)).length);
}

function headersMiss(exchange: Exchange, wanted: FieldTable, routable: Routable): Omit<Miss, 'binding'> {
  const mode = wanted.get('x-match');
  const unmet = [...wanted].filter(([name, value]) => {
    const alone = new Map(mode ? [['x-match', mode]] : []).set(name, value);
    return isCondition(name, modeOf(mode)) && !matches(exchange, { routingKey: '', arguments: alone }, routable);
  });
  const faults = unmet.map(([name, value]) => {
    const given = routable.headers.get(name);
    const show = (field: typeof value): string => (field.type === 'S' ? `'${field.value}'` : showField(field));
    return given ? `the header '${name}' is ${show(given)}, not ${show(value)}` : `the header '${name}' is missing`;
  });
  return { distance: unmet.length, why: faults.join('; ') || 'it has no header to match' };
}
