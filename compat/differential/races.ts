// Turns a step into what is sent, steering clear of outcomes that RabbitMQ leaves to chance (see allowances.ts).
// It reads only what the run has observed, so two brokers are sent the same for as long as they answer the same.
import type { Method } from '../../src/codec/generated/protocol.ts';
import { type Call, call, connectionOf, type Publish, type Settle, type Step } from './program.ts';
import type { Channel, Session } from './session.ts';

export type Action = Call | Publish;

/** The actions that carry out a step: none if it cannot be taken now. */
export function actionsFor(session: Session, step: Step): Action[] {
  if (step.kind === 'settle') return settlement(session, step);
  const channel = session.channels.get(step.on);
  if (channel && sharesGlobalPrefetch(channel, step.method)) return [];
  if (channel && 'deliveryTag' in step.method && channel.racedTags.has(step.method.deliveryTag)) return [];
  if (channel && commitsToDeletedQueue(session, channel, step.method)) return [call(step.on, 'tx.rollback')];
  if (!endsConnection(session, channel, step.method)) return [step];
  const siblings = [...session.channels.values()].filter(
    ({ id, atWork }) => atWork && id !== step.on && connectionOf(id) === connectionOf(step.on),
  );
  return [...siblings.map(({ id }) => call(id, 'channel.close', { replyCode: 200 })), step];
}

function settlement(session: Session, { method, pick }: Settle): Action[] {
  const { held } = session;
  const chosen = held.at(pick % held.length);
  if (!chosen) return [];
  const { channel, lastRacingTag } = chosen;
  const covered = channel.held.map(({ tag }) => tag).filter((tag) => tag <= lastRacingTag);
  const deliveryTag = 'multiple' in method && method.multiple ? Math.max(...covered) : chosen.tag;
  return [{ kind: 'call', on: channel.id, method: { ...method, deliveryTag } }];
}

function sharesGlobalPrefetch(channel: Channel, method: Method): boolean {
  const queues = new Set([...channel.consumers.values()].map(({ queue }) => queue.name));
  if (method.name === 'basic.qos') return method.global && method.prefetchCount > 0 && queues.size > 1;
  if (method.name !== 'basic.consume') return false;
  return channel.globalPrefetch > 0 && queues.add(method.queue).size > 1;
}

function commitsToDeletedQueue(session: Session, channel: Channel, method: Method): boolean {
  return (
    method.name === 'tx.commit' &&
    [...channel.transactionTargets].some((queue) => session.queues.get(queue.name) !== queue)
  );
}

function endsConnection(session: Session, channel: Channel | undefined, method: Method): boolean {
  const onQuorumQueue = 'queue' in method && session.queues.get(method.queue)?.quorum === true;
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
    case 'basic.consume':
      return !!channel && (channel.consumers.has(method.consumerTag) || (onQuorumQueue && channel.globalPrefetch > 0));
    case 'queue.delete':
      return onQuorumQueue && (method.ifUnused || method.ifEmpty);
    default:
      return false;
  }
}
