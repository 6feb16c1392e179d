import { draftMessage } from '../../message/admission.ts';
import type { DeadLetterRoute } from '../../message/deaths.ts';
import { inTurns, type TurnClock } from '../../runtime/turns.ts';
import { Queue } from '../queue/queue.ts';
import type { Destination } from '../vhost/bindings.ts';
import { Exchange } from '../vhost/exchange.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { Dependent, Sample } from './answers.ts';
import { addTo, sampleOf, subjectFor } from './samples.ts';

/** The types that route by the key alone, so that one trial tells where all messages with that key go. */
const KEYED_TYPES = ['direct', 'fanout', 'topic'];

/**
 * The queues whose dead letters can reach what is deleted, and the exchanges whose alternate exchange leads to it. With
 * `through`, only those whose way can pass that exchange.
 */
export async function dependentsOf(
  vhost: VirtualHost,
  deleted: Destination[],
  clock: TurnClock,
  through?: Exchange,
): Promise<Sample<Dependent>> {
  const targets = new Set<unknown>(deleted);
  const upstream = await upstreamOf(vhost, deleted, clock);
  const entries = through && (await upstreamOf(vhost, [through], clock));
  const isKeyed = [...upstream].every((end) => end instanceof Queue || KEYED_TYPES.includes(end.definition.type));
  const leadsThere = ({ exchange: name, routingKey }: DeadLetterRoute): boolean => {
    const exchange = vhost.exchanges.get(name);
    if (!exchange || (name !== '' && !upstream.has(exchange))) return false;
    if (name === '') return routingKey !== undefined && targets.has(vhost.queues.get(routingKey));
    if (routingKey === undefined || !isKeyed) return true;
    const message = draftMessage(name, routingKey, {});
    const way = [...vhost.dispatcher.exchangesOnRoute(exchange, message), ...vhost.dispatcher.route(exchange, message)];
    return way.some((end) => targets.has(end));
  };

  const dependents = sampleOf<Dependent>();
  const add = (end: Destination, exchange: string, argument: string, policy: string | undefined): void => {
    const isByArgument = end.definition.arguments.has(argument);
    const isOnTheWay = !entries || entries.has(vhost.exchanges.get(exchange) as Exchange);
    // A queue that dead-letters back to itself goes with its deletion, but outlives its binding.
    if (isOnTheWay && (through || !targets.has(end)))
      addTo(dependents, { ...subjectFor(end), exchange, policy: isByArgument ? null : (policy ?? null) });
  };
  await inTurns(clock, vhost.queues.values(), (queue) => {
    const route = queue.settings.deadLetterRoute;
    if (route && leadsThere(route)) add(queue, route.exchange, 'x-dead-letter-exchange', queue.policy.name);
  });
  await inTurns(clock, vhost.exchanges.values(), (exchange) => {
    const alternate = alternateOf(vhost, exchange);
    if (alternate && upstream.has(alternate)) add(exchange, alternate.name, 'alternate-exchange', exchange.policyName);
  });
  return dependents;
}

function alternateOf({ exchanges }: VirtualHost, { alternate }: Exchange): Exchange | undefined {
  return alternate === undefined ? undefined : exchanges.get(alternate);
}

/** The ends themselves, and every exchange from which bindings and alternate exchanges lead to one of them. */
async function upstreamOf(vhost: VirtualHost, ends: Destination[], clock: TurnClock): Promise<Set<Destination>> {
  const fallingBackOn = new Map<Exchange, Exchange[]>();
  await inTurns(clock, vhost.exchanges.values(), (exchange) => {
    const alternate = alternateOf(vhost, exchange);
    if (alternate && !fallingBackOn.get(alternate)?.push(exchange)) fallingBackOn.set(alternate, [exchange]);
  });
  const upstream = new Set(ends);
  await inTurns(clock, upstream, (end) => {
    const bound = vhost.bindings.list({ to: end }).flatMap(({ source }) => vhost.exchanges.get(source) ?? []);
    for (const source of [...bound, ...((end instanceof Exchange && fallingBackOn.get(end)) || [])])
      upstream.add(source);
  });
  return upstream;
}
