// Turns a step into the methods to send, avoiding outcomes that RabbitMQ leaves to chance (see allowances.ts). It uses
// only what the run has observed, so two brokers are sent the same methods as long as they give the same answers.
import { integerOf } from '../../src/message/field.ts';
import type { Method } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import { type Call, call, connectionOf, type Publish, type Settle, type Step } from './program.ts';
import type { Channel, Queue, Session, UnackedDelivery } from './session.ts';

export type Action = Call | Publish;

type Hazard = (channel: Channel, method: Method, session: Session) => boolean;

const SETTLING_HAZARDS: Hazard[] = [
  settlesForSeveralHolders,
  settlesOnNamesake,
  mixesAcksIntoTransaction,
  settlesOnQuorumAmidPublishes,
  requeuesAgainstGlobalCredit,
];
const HAZARDS: Hazard[] = [
  ...SETTLING_HAZARDS,
  namesRacedTag,
  getsAcrossTagLengths,
  sharesGlobalPrefetch,
  miscountsGlobalPrefetch,
  cancelsSuccessor,
  displacesOnSameChannel,
  cancelsActiveBeforeBacklog,
  limitsNoAckOnQuorum,
];

/** Returns the actions that carry out a step, or none if the step cannot be taken now. */
export function actionsFor(session: Session, step: Step): Action[] {
  if (step.kind === 'settle') return settlement(session, step);
  const channel = session.channels.get(step.on);
  if (channel && HAZARDS.some((hazard) => hazard(channel, step.method, session))) return [];
  if (channel && commitsToDeletedQueue(session, channel, step.method)) return [call(step.on, 'tx.rollback')];
  if (!endsConnection(session, channel, step.method)) return [step];
  const siblings = [...session.channels.values()].filter(
    ({ id, isBusy }) => isBusy && id !== step.on && connectionOf(id) === connectionOf(step.on),
  );
  return [...siblings.map(({ id }) => call(id, 'channel.close', { replyCode: 200 })), step];
}

function settlement(session: Session, { method, pick }: Settle): Action[] {
  const { held } = session;
  const chosen = held.at(pick % held.length);
  if (!chosen) return [];
  const { channel, lastRacingTag } = chosen;
  const covered = channel.held.map(({ tag }) => tag).filter((tag) => tag <= lastRacingTag);
  const single = { ...method, deliveryTag: chosen.tag, ...('multiple' in method && { multiple: false }) };
  const wanted = 'multiple' in method && method.multiple ? [{ ...method, deliveryTag: Math.max(...covered) }] : [];
  const safe = [...wanted, single].find(
    (candidate) => !SETTLING_HAZARDS.some((hazard) => hazard(channel, candidate, session)),
  );
  return safe ? [{ kind: 'call', on: channel.id, method: safe }] : [];
}

function namesRacedTag(channel: Channel, method: Method): boolean {
  return 'deliveryTag' in method && channel.racedTags.has(method.deliveryTag);
}

/**
 * Applies only where the order of the holders could be observed. Each `basic.get` is a holder, but gets come in order.
 */
function settlesForSeveralHolders(channel: Channel, method: Method, session: Session): boolean {
  const settled = [...channel.heldUnder(method), ...channel.settledInTransaction];
  if (settled.length === channel.settledInTransaction.length) return false;
  const orderShows = (queue: Queue): boolean => {
    if (channel.mode === 'tx') return true;
    if (method.name === 'basic.ack') return channel.hasHadPrefetch;
    const consumed = [...session.channels.values()].some((open) => open.consumesFrom(queue));
    return consumed || queue.quorum || queue.deadLetters;
  };
  return settled.some(
    ({ queue, consumer }) =>
      settled.some((other) => other.queue === queue && other.consumer !== consumer) && orderShows(queue),
  );
}

function settlesOnNamesake(channel: Channel, method: Method, { queues }: Session): boolean {
  return channel.heldUnder(method).some(({ queue }) => (queues.get(queue.name) ?? queue) !== queue);
}

function mixesAcksIntoTransaction({ mode, hasHadPrefetch, uncommitted }: Channel, method: Method): boolean {
  if (mode !== 'tx' || !hasHadPrefetch || (method.name !== 'basic.publish' && !('deliveryTag' in method))) return false;
  const methods = new Set(uncommitted).add(method.name);
  return methods.has('basic.ack') && methods.size > 1;
}

function settlesOnQuorumAmidPublishes(channel: Channel, method: Method): boolean {
  const isOnQuorum = ({ queue }: UnackedDelivery): boolean => queue.quorum;
  if (method.name === 'basic.publish') return channel.settledInTransaction.some(isOnQuorum);
  return (
    'deliveryTag' in method && channel.uncommitted.has('basic.publish') && channel.heldUnder(method).some(isOnQuorum)
  );
}

/** A dead letter may be routed back to its queue, which has the effect of a requeue. */
function requeuesAgainstGlobalCredit(channel: Channel, method: Method, { channels }: Session): boolean {
  if (channel.globalPrefetch === 0 || !('requeue' in method)) return false;
  const hasRival = (queue: Queue) =>
    [...channels.values()].some((other) => other !== channel && other.consumesFrom(queue));
  return channel
    .heldUnder(method)
    .filter(({ queue }) => method.requeue || queue.deadLetters)
    .some(({ queue, consumer }) => consumer && (queue.ready > 0 || channel.mode === 'tx' || hasRival(queue)));
}

function getsAcrossTagLengths(channel: Channel, method: Method): boolean {
  if (method.name !== 'basic.get' || method.noAck) return false;
  const digits = String(channel.lastTag + 1).length;
  return channel.unsettled.some(
    ({ queue, consumer, tag }) =>
      queue.quorum && queue.name === channel.queueNameIn(method) && !consumer && String(tag).length !== digits,
  );
}

function sharesGlobalPrefetch(channel: Channel, method: Method): boolean {
  const queues = new Set([...channel.consumers.values()].map(({ queue }) => queue.name));
  if (method.name === 'basic.qos') return method.global && method.prefetchCount > 0 && queues.size > 1;
  if (method.name !== 'basic.consume') return false;
  return channel.globalPrefetch > 0 && queues.add(method.queue).size > 1;
}

function miscountsGlobalPrefetch({ held, settledInTransaction }: Channel, method: Method): boolean {
  if (method.name !== 'basic.qos' || !method.global || method.prefetchCount === 0) return false;
  return (
    settledInTransaction.length > 0 || held.some(({ consumer, queue }) => !consumer || queue.quorum || queue.stream)
  );
}

function cancelsSuccessor(channel: Channel, method: Method, { held }: Session): boolean {
  const cancelled = method.name === 'basic.cancel' ? channel.consumers.get(method.consumerTag) : undefined;
  if (!cancelled?.queue.quorum || !cancelled.queue.singleActive) return false;
  return held.some(
    ({ queue, consumer }) => queue === cancelled.queue && consumer && consumer.priority < cancelled.priority,
  );
}

function displacesOnSameChannel({ consumers }: Channel, method: Method): boolean {
  if (method.name !== 'basic.consume') return false;
  const own = integerOf(method.arguments.get('x-priority')) ?? 0;
  return [...consumers.values()].some(
    ({ queue, priority }) => queue.name === method.queue && queue.quorum && queue.singleActive && priority < own,
  );
}

function cancelsActiveBeforeBacklog(channel: Channel, method: Method, { version }: Session): boolean {
  const queue = method.name === 'basic.cancel' ? channel.consumers.get(method.consumerTag)?.queue : undefined;
  return version === '3.13' && queue !== undefined && queue.singleActive && !queue.quorum && queue.ready > 0;
}

function limitsNoAckOnQuorum({ hasHadPrefetch }: Channel, method: Method, { queues }: Session): boolean {
  return method.name === 'basic.consume' && method.noAck && hasHadPrefetch && queues.get(method.queue)?.quorum === true;
}

function commitsToDeletedQueue(session: Session, channel: Channel, method: Method): boolean {
  const involved = [...channel.transactionTargets, ...channel.settledInTransaction.map(({ queue }) => queue)];
  return method.name === 'tx.commit' && involved.some((queue) => session.queues.get(queue.name) !== queue);
}

function endsConnection(session: Session, channel: Channel | undefined, method: Method): boolean {
  const onQuorumQueue = 'queue' in method && session.queues.get(method.queue)?.quorum === true;
  const onStream = 'queue' in method && session.queues.get(method.queue)?.stream === true;
  switch (method.name) {
    case 'connection.close':
    case 'channel.flow':
      return true;
    case 'basic.publish':
      return method.immediate;
    case 'basic.qos':
      return method.prefetchSize > 0;
    case 'basic.recover':
    case 'basic.recover-async':
      return !method.requeue;
    case 'basic.get':
    case 'queue.purge':
      return onStream;
    case 'basic.consume':
      if (onStream && method.noAck) return true;
      return (
        !!channel &&
        (channel.consumers.has(method.consumerTag) || ((onQuorumQueue || onStream) && channel.globalPrefetch > 0))
      );
    case 'queue.delete':
      return onQuorumQueue && (method.ifUnused || method.ifEmpty);
    default:
      return false;
  }
}
