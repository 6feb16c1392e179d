import { encodeText, fitsShortString, MAX_SHORTSTR_BYTES } from '../../message/text.ts';
import { StompError } from './errors.ts';

export const TEMP_QUEUE = '/temp-queue/';
export const REPLY_QUEUE = '/reply-queue/';
/** A reply address that starts with one of these is a destination already. */
export const PREFIXES = ['/exchange', '/topic', '/queue', '/amq/queue', REPLY_QUEUE];

const AMQ_TOPIC = 'amq.topic';

export interface Destination {
  /** Spelt as in RabbitMQ's errors. */
  readonly kind: 'exchange' | 'topic' | 'queue' | 'amqqueue' | 'reply_queue' | 'temp_queue';
  readonly exchange: string;
  /** For any kind of queue, its name. */
  readonly routingKey: string;
}

const invalid = (detail: string): StompError => new StompError('Invalid destination', detail);

/** `topicExchange` takes the place of `amq.topic`. */
export function parseDestination(text: string, topicExchange: string): Destination {
  const [kind, parts] = split(text);
  const [first = '', second = ''] = parts.map((part) => part.replaceAll('%2F', '/'));
  if (first === '' || parts.length > (kind === 'exchange' ? 2 : 1)) {
    throw invalid(`'${parts.map((part) => `/${part}`).join('')}' is not a valid ${kind} destination\n`);
  }
  if (!fitsShortString(first) || !fitsShortString(second)) {
    throw invalid(`A name or a key in a destination may have ${MAX_SHORTSTR_BYTES} bytes\n`);
  }
  if (kind === 'exchange') return { kind, exchange: first === AMQ_TOPIC ? topicExchange : first, routingKey: second };
  return { kind, exchange: kind === 'topic' ? topicExchange : '', routingKey: first };
}

export function destinationHeaderOf(command: string, text: string | undefined): string {
  if (text === undefined)
    throw new StompError('Missing destination', `"${command}" must include a 'destination' header\n`);
  return text;
}

/** A temporary queue can only be named in `reply-to`. */
export function checkUsable({ kind }: Destination, text: string, command: string): void {
  if (kind === 'temp_queue') throw invalid(`'${text}' is not a valid destination for '${command}'\n`);
}

/** The `destination` header of a delivery. */
export function formatDestination(exchange: string, routingKey: string): string {
  if (exchange === '') return `/queue/${percentEncoded(routingKey)}`;
  if (exchange === AMQ_TOPIC) return `/topic/${percentEncoded(routingKey)}`;
  return `/exchange/${percentEncoded(exchange)}${routingKey && '/'}${percentEncoded(routingKey)}`;
}

function split(text: string): [Destination['kind'], string[]] {
  if (text === '') throw invalid('Destination cannot be blank');
  if (!text.includes('/')) return ['queue', [text]];
  if (text.startsWith(REPLY_QUEUE)) return ['reply_queue', [text.slice(REPLY_QUEUE.length)]];
  const [root, type, ...rest] = text.split('/');
  if (root === '') {
    if (type === 'exchange' || type === 'queue' || type === 'topic') return [type, rest];
    if (type === 'temp-queue') return ['temp_queue', rest];
    if (type === 'amq' && rest[0] === 'queue') return ['amqqueue', rest.slice(1)];
  }
  const valid = ['/temp-queue', ...PREFIXES].join(', ');
  throw new StompError(
    'Unknown destination',
    `'${text}' is not a valid destination.\nValid destination types are: ${valid}.\n`,
  );
}

const percentEncoded = (name: string): string => name.replace(/(?:[/%]|[^ -\x7f])+/g, hexOf);
const hexOf = (text: string): string => encodeText(text).toString('hex').toUpperCase().replace(/../g, '%$&');
