import { EMPTY_TABLE } from '../../message/field.ts';
import type { ExchangeDefinition } from '../../storage/catalog/definitions.ts';
import type { Router } from '../exchange/router.ts';
import type { Sink } from '../queue/sink.ts';
import type { DirectReplies } from './direct-replies.ts';
import { EVENT_EXCHANGE } from './events.ts';
import type { Target } from './exchange.ts';

export const TRACE_EXCHANGE = 'amq.rabbitmq.trace';
export const LOG_EXCHANGE = 'amq.rabbitmq.log';

function builtIn(name: string, type: string, internal = false): ExchangeDefinition {
  return { name, type, internal, durable: true, autoDelete: false, arguments: EMPTY_TABLE };
}

export const DEFAULT_EXCHANGE_DEFINITION = builtIn('', 'direct');
export const EVENT_EXCHANGE_DEFINITION = builtIn(EVENT_EXCHANGE, 'topic', true);

/** Every vhost has these, besides the default exchange. */
export const BUILT_IN_EXCHANGES: readonly ExchangeDefinition[] = [
  builtIn('amq.direct', 'direct'),
  builtIn('amq.fanout', 'fanout'),
  builtIn('amq.topic', 'topic'),
  builtIn('amq.headers', 'headers'),
  builtIn('amq.match', 'headers'),
  builtIn(TRACE_EXCHANGE, 'topic', true),
  builtIn(LOG_EXCHANGE, 'topic', true),
];

/** The default exchange has no bindings: a key is a queue's name or a reply address. */
export function defaultRouter(queues: ReadonlyMap<string, Sink>, replies: DirectReplies): Router<Target> {
  return {
    add: () => {},
    remove: () => {},
    route: ({ keys }, into) => {
      for (const key of keys) {
        const sink = queues.get(key) ?? replies.sinkFor(key);
        if (sink) into.push(sink);
      }
    },
  };
}
