// RabbitMQ's addresses. Those of version 2 start with /exchanges/ or /queues/, and all others are of version 1.
import { unquoted } from '../../message/amqp10/convert.ts';
import { fitsShortString, MAX_SHORTSTR_BYTES } from '../../message/text.ts';
import { linkError } from './errors.ts';

export interface Address {
  readonly exchange: string;
  /** If undefined, each message's subject is its routing key. */
  readonly routingKey: string | undefined;
  /** Set if the address names a queue. */
  readonly queue?: string;
  /** Whether that queue is declared if it is missing. */
  readonly declares?: boolean;
}

export const isVersion2 = (address: string): boolean => /^\/(exchanges|queues)\//.test(address);

export const toQueue = (queue: string): Address => ({ exchange: '', routingKey: queue, queue });

/** Returns undefined for what is no address of version 2. */
export function parseTarget(address: string): Address | undefined {
  const [root, kind, ...rest] = address.split('/', 5);
  const names = rest.map(unquoted);
  const [name, routingKey = ''] = names;
  if (root !== '' || !name || !names.every((each) => each !== undefined && fitsShortString(each))) return undefined;
  if (kind === 'queues') return names.length === 1 ? toQueue(name) : undefined;
  return kind === 'exchanges' && names.length <= 2 && name !== 'amq.default'
    ? { exchange: name, routingKey }
    : undefined;
}

/** Returns undefined for what is no address of version 1. */
export function parseVersion1(address: string): Address | undefined {
  const segments = address.split('/', 5).map((segment) => segment.replaceAll('%2F', '/'));
  const [root = '', kind, name, last] = segments;
  if (!segments.every(fitsShortString)) return undefined;
  if (segments.length === 1) return root === '' ? undefined : { ...toQueue(root), declares: true };
  if (root !== '' || segments.length > 4) return undefined;
  if (kind === 'queue' && segments.length === 2) return { exchange: '', routingKey: undefined };
  if (kind === 'exchange' && name !== undefined) return { exchange: name, routingKey: last || undefined };
  if (kind === 'amq' && name === 'queue' && last) return toQueue(last);
  if (!name || last !== undefined) return undefined;
  if (kind === 'queue') return { ...toQueue(name), declares: true };
  return kind === 'topic' ? { exchange: 'amq.topic', routingKey: name } : undefined;
}

export function checkedKey(subject: string): string {
  if (fitsShortString(subject)) return subject;
  throw linkError('invalid-field', `the subject is the routing key, which may have ${MAX_SHORTSTR_BYTES} bytes`);
}
