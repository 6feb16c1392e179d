// The queues, exchanges and messages that the simulation uses.

import type { Version } from '../../../src/core/version/versions.ts';
import type { Content } from '../../../src/message/content.ts';
import { type Field, field, stringOf, tableOf } from '../../../src/message/field.ts';
import { headersOf } from '../../../src/message/message.ts';
import type { Actor } from '../actor.ts';
import { bodyIn, idOf } from '../body.ts';

export interface QueueTraits {
  arguments?: Record<string, Field>;
  transient?: true;
  keepsEveryMode?: true;
  deadLetters?: true;
  /** The queue's policy comes and goes, so the model cannot tell what a reject would do. */
  neverRejected?: true;
  /** Some of the queue's messages have their own TTL. */
  mixedTtls?: true;
  /** Messages reach the queue through the delayed exchange. */
  delayed?: true;
  /** Only jobs put messages there, in no order, and only a job's end confirms them. */
  filledByJobs?: true;
  /** Order holds among messages of one level. */
  levelOf?: (priority: number, version: Version) => unknown;
}

const TO_DEAD = { 'x-dead-letter-exchange': field.string(''), 'x-dead-letter-routing-key': field.string('dead') };

/** Only 4.3 obeys these. */
const DELAYED_RETRY = { 'x-delayed-retry-type': field.string('all'), 'x-delayed-retry-min': field.long(1000) };

const quorumLevelOf = (priority: number, { quorumPriorities }: Version) =>
  ({ none: 0, weighted: priority > 4, strict: priority })[quorumPriorities];

/** The only way from the queue `retried` to the dead-letter queue. It comes and goes. */
export const SOMETIMES_BOUND = {
  source: 'amq.direct',
  destinationKind: 'queue',
  destination: 'dead',
  routingKey: 'dead',
  arguments: tableOf({}),
} as const;

/** Drops messages by itself, with no dead-letter exchange. */
export const LOSSY = 'lossy';
/** Where jobs copy and import messages to. */
export const COPIED = 'copied';

export const QUEUES: Record<string, QueueTraits> = {
  plain: {},
  ranked: { arguments: { 'x-max-priority': field.long(9) }, levelOf: (priority) => priority },
  quorum: {
    arguments: {
      'x-queue-type': field.string('quorum'),
      'x-delivery-limit': field.long(2),
      ...TO_DEAD,
      ...DELAYED_RETRY,
    },
    keepsEveryMode: true,
    deadLetters: true,
    levelOf: quorumLevelOf,
  },
  retried: {
    arguments: {
      'x-queue-type': field.string('quorum'),
      'x-delivery-limit': field.long(1),
      'x-message-ttl': field.long(1500),
      'x-overflow': field.string('reject-publish'),
      'x-dead-letter-strategy': field.string('at-least-once'),
      'x-dead-letter-exchange': field.string(SOMETIMES_BOUND.source),
      'x-dead-letter-routing-key': field.string(SOMETIMES_BOUND.routingKey),
    },
    keepsEveryMode: true,
    deadLetters: true,
    levelOf: quorumLevelOf,
  },
  expiring: { arguments: { 'x-message-ttl': field.long(1500), ...TO_DEAD }, deadLetters: true },
  bounded: { arguments: { 'x-max-length': field.long(4), ...TO_DEAD }, deadLetters: true },
  mixed: { arguments: TO_DEAD, deadLetters: true, mixedTtls: true },
  governed: { arguments: TO_DEAD, deadLetters: true, mixedTtls: true },
  imported: { neverRejected: true },
  scratch: { transient: true },
  [LOSSY]: { transient: true, arguments: { 'x-max-length': field.long(3), 'x-message-ttl': field.long(1500) } },
  [COPIED]: { filledByJobs: true },
  due: { delayed: true },
};

export const FANNED_OUT = ['plain', 'ranked', 'quorum', 'retried', 'expiring', 'scratch', LOSSY];
export const PUBLISHED_TO = Object.keys(QUEUES).filter((name) => name !== COPIED);
/** Where jobs move the messages of these queues. Nothing else goes there. */
export const MOVED_TO: Record<string, string> = { plain: 'plain-moved', ranked: 'ranked-moved' };
export const isMovedTo = (queue: string) => queue.endsWith('-moved');
/** The dead-letter queue is last, so that draining in this order misses nothing. */
export const ALL_QUEUES = [...Object.keys(QUEUES), ...Object.values(MOVED_TO), 'dead'];
export const MAX_DELAY_MS = 3000;

export function declareQueue(actor: Actor, queue: string): void {
  const { transient, arguments: given = {} } = QUEUES[queue] ?? {};
  actor.do('queue.declare', { queue, durable: !transient, arguments: tableOf(given), nowait: true });
  if (FANNED_OUT.includes(queue)) actor.do('queue.bind', { queue, exchange: 'amq.fanout', nowait: true });
}

export async function declareAll(actor: Actor): Promise<void> {
  for (const queue of ALL_QUEUES) {
    await actor.do('queue.declare', {
      queue,
      durable: !QUEUES[queue]?.transient,
      arguments: tableOf(QUEUES[queue]?.arguments ?? {}),
    });
    declareQueue(actor, queue);
  }
  const delayedArguments = tableOf({ 'x-delayed-type': field.string('fanout') });
  await actor.do('exchange.declare', {
    exchange: 'later',
    type: 'x-delayed-message',
    durable: true,
    arguments: delayedArguments,
  });
  await actor.do('queue.bind', { queue: 'due', exchange: 'later' });
}

/** Identifies a copy of a message from what a client can see. */
export function identify(content: Content, foundIn: string) {
  const body = bodyIn(content);
  const diedIn = stringOf(headersOf(content).get('x-first-death-queue'));
  const origin = foundIn === 'dead' ? diedIn : foundIn.replace(/-moved$/, '');
  return { name: `${idOf(body)}@${origin}`, body, hasDied: diedIn !== undefined };
}
