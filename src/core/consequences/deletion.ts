import { inTurns, mapInTurns, type TurnClock } from '../../runtime/turns.ts';
import type { BindingDefinition } from '../../storage/catalog/definitions.ts';
import type { Broker } from '../broker/broker.ts';
import { Queue } from '../queue/queue.ts';
import { Session } from '../session/session.ts';
import { Stream } from '../stream/stream.ts';
import type { Destination } from '../vhost/bindings.ts';
import { Exchange } from '../vhost/exchange.ts';
import { isReserved } from '../vhost/names.ts';
import { POLICY_LEVELS } from '../vhost/policies.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { DeletionConsequences, MessageCounts, UnbindingConsequences, VhostConsequences } from './answers.ts';
import { dependentsOf } from './dependents.ts';
import { linkSampleOf, sampleOf, subjectFor } from './samples.ts';

/** Delayed messages are counted by reading them. */
const MAX_DELAYED_COUNTED = 100_000;

export async function deletionConsequences(
  vhost: VirtualHost,
  doomed: Destination,
  clock: TurnClock,
): Promise<DeletionConsequences> {
  const { deleted, bindings } = await cascadeOf(vhost, doomed, clock);
  const { count, items } = sampleOf(bindings);
  return {
    messages: await messagesIn(deleted, clock),
    consumers: doomed instanceof Queue ? doomed.consumerCount : 0,
    bindings: {
      count,
      items: items.map(({ source, destination, destinationKind, routingKey }) => ({
        source,
        destination,
        destination_type: destinationKind,
        routing_key: routingKey,
      })),
    },
    dependents: await dependentsOf(vhost, deleted, clock),
    auto_deleted: sampleOf(deleted.slice(1).map(subjectFor)),
  };
}

/** For a binding that exists, and is not one of the default exchange's. */
export async function unbindingConsequences(
  vhost: VirtualHost,
  binding: BindingDefinition,
  clock: TurnClock,
): Promise<UnbindingConsequences> {
  const source = vhost.exchanges.get(binding.source) as Exchange;
  const ends = binding.destinationKind === 'queue' ? vhost.queues : vhost.exchanges;
  const destination = ends.get(binding.destination) as Destination;
  const goesToo = source.definition.autoDelete && vhost.bindings.list({ from: source }).length === 1;
  const deleted = goesToo ? (await cascadeOf(vhost, source, clock)).deleted : [];
  return {
    messages: await messagesIn(deleted, clock),
    dependents: await (goesToo
      ? dependentsOf(vhost, deleted, clock)
      : dependentsOf(vhost, [destination], clock, source)),
    auto_deleted: sampleOf(deleted.map(subjectFor)),
  };
}

export async function vhostConsequences(
  { users, linkParameters, clocks }: Broker,
  vhost: VirtualHost,
): Promise<VhostConsequences> {
  const clock = clocks.turn;
  const queues = [...vhost.queues.values()];
  const exchanges = [...vhost.exchanges.values()].filter(({ name }) => name !== '' && !isReserved(name));
  return {
    messages: await messagesIn([...queues, ...exchanges], clock),
    queues: sampleOf(await mapInTurns(clock, queues, subjectFor)),
    exchanges: sampleOf(await mapInTurns(clock, exchanges, subjectFor)),
    bindings: vhost.bindings.size,
    policies: POLICY_LEVELS.flatMap((level) => vhost.policies.list(level)).length,
    connections: [...vhost.clients].filter((client) => client instanceof Session && client.isRemote).length,
    consumers: queues.reduce((sum, { consumerCount }) => sum + consumerCount, 0),
    users: sampleOf(users.all.filter((user) => user.mayEnter(vhost.name)).map(({ name }) => name)),
    links: linkSampleOf(linkParameters.in(vhost.name)),
    protected: vhost.profile.protectedFromDeletion ?? false,
  };
}

/** What goes with a queue or an exchange: its bindings, each auto-delete exchange that has no others, and so on. */
async function cascadeOf(vhost: VirtualHost, doomed: Destination, clock: TurnClock) {
  const deleted = new Set([doomed]);
  const bindings = new Set<BindingDefinition>(doomed instanceof Exchange ? vhost.bindings.list({ from: doomed }) : []);
  const bindingsLeft = new Map<Exchange, number>();
  await inTurns(clock, deleted, (end) => {
    for (const binding of vhost.bindings.list({ to: end })) {
      bindings.add(binding);
      const source = vhost.exchanges.get(binding.source);
      if (!source?.definition.autoDelete) continue;
      const left = (bindingsLeft.get(source) ?? vhost.bindings.list({ from: source }).length) - 1;
      bindingsLeft.set(source, left);
      if (left === 0) deleted.add(source);
    }
  });
  return { deleted: [...deleted], bindings: [...bindings] };
}

async function messagesIn(holders: Destination[], clock: TurnClock): Promise<MessageCounts> {
  const counts = { ready: 0, unacked: 0, delayed: 0, dead_letters: 0 };
  await inTurns(clock, holders, (queue) => {
    if (!(queue instanceof Queue)) return;
    counts.ready += queue.readyCount;
    // A stream's unacknowledged messages are among its ready ones.
    if (!(queue instanceof Stream)) counts.unacked += queue.unacked.count;
    counts.delayed += queue.delayedCount;
    counts.dead_letters += queue.deadLetters.count;
  });
  let inExchanges = 0;
  for (const exchange of holders) {
    if (exchange instanceof Exchange && exchange.delays && inExchanges <= MAX_DELAYED_COUNTED)
      inExchanges += await exchange.delays.count(MAX_DELAYED_COUNTED + 1 - inExchanges);
  }
  return {
    ...counts,
    delayed: counts.delayed + Math.min(inExchanges, MAX_DELAYED_COUNTED),
    has_more_delayed: inExchanges > MAX_DELAYED_COUNTED,
  };
}
