// Puts what is known about an id into words.

import { exchangeNamed } from '../../message/addresses.ts';
import type { DeathRecord } from '../../message/deaths.ts';
import type { Ids } from '../../message/ids.ts';
import { counted, numberOf } from '../../runtime/count-words.ts';
import { describeLoss, placeOf, timeOf } from '../losses/describe.ts';
import type { Holder } from '../session/holders.ts';
import { describeEvent } from '../trace/event.ts';
import { type Found, MAX_FOUND, type Search, type Whereabouts } from './search.ts';
import type { GroupedLoss } from './visible-losses.ts';
import type { Findings } from './why.ts';

const MAX_NAMED = 5;

const indented = (line: string): string => `  ${line}`;

export const isAnythingKnown = ({ search, losses, events }: Findings): boolean =>
  search.found.length + losses.length + events.length > 0;

/** One line for each fact. An indented line adds to the one above it. */
export function sentencesOf(findings: Findings): string[] {
  const { id, search, losses, events, nowMs } = findings;
  const isGone = search.found.length === 0;
  return [
    ...search.found.flatMap((found) => foundLines(found, id, nowMs)),
    ...losses.flatMap((lost) => lossLines(lost, id)),
    ...(losses.length === MAX_FOUND ? [`These are the latest ${MAX_FOUND} losses with this id.`] : []),
    ...(events.length > 0 ? [`The trace has ${events.length === MAX_FOUND ? 'these latest' : 'these'} events:`] : []),
    ...events.map(({ event }) => indented(`${timeOf(event.at)} ${describeEvent(event)}`)),
    ...(isGone
      ? [`No message with the id '${id}' was found among the ${counted(search.searched, 'waiting message')} searched.`]
      : []),
    ...limitLines(search),
    ...(isAnythingKnown(findings) ? [] : unknownLines(findings)),
  ];
}

/** Several messages may share a correlation id, so each is named by its own id if it has one. */
function nameOf({ messageId }: Ids, id: string): string {
  if (messageId === id) return `Message '${id}'`;
  return `${messageId === undefined ? 'A message' : `Message '${messageId}'`} with the correlation id '${id}'`;
}

function foundLines(found: Found, id: string, nowMs: number): string[] {
  const { where, redelivered, expiresAtMs, deaths } = found;
  const details = [
    ...(where.state === 'unacked' && where.holder ? holderLines(where.holder, nowMs) : []),
    ...(redelivered ? ['It may have been delivered before.'] : []),
    ...(expiresAtMs !== undefined && where.state === 'ready' ? [expiryLine(expiresAtMs, nowMs)] : []),
    ...deaths.map(deathLine),
  ];
  return [`${nameOf(found, id)} ${whereaboutsText(where)}.`, ...details.map(indented)];
}

function whereaboutsText(where: Whereabouts): string {
  switch (where.state) {
    case 'ready': {
      const consumers = where.consumers === 0 ? 'no consumer' : counted(where.consumers, 'consumer');
      return `is ready in queue '${where.queue}', at place ${numberOf(where.position)}. The queue has ${consumers}`;
    }
    case 'unacked':
      return `was delivered from queue '${where.queue}', and ${where.holder ? 'is not acknowledged yet' : 'is being settled'}`;
    case 'retrying':
      return `waits in queue '${where.queue}' for a delayed retry`;
    case 'dead-letter':
      return `has died in queue '${where.queue}', which keeps it until a queue accepts its dead letter`;
    case 'stream':
      return `is in stream '${where.queue}', at offset ${where.offset}${where.partition === undefined ? '' : ` of partition ${where.partition}`}`;
    case 'delayed':
      return `waits in the delayed ${exchangeNamed(where.exchange)} until ${timeOf(where.dueMs)}`;
  }
}

function holderLines(holder: Holder, nowMs: number): string[] {
  const { consumerTag, isCancelled, channel, connection, connectionName, user, sinceMs } = holder;
  const consumer = `Consumer '${consumerTag}'${isCancelled ? ', which is cancelled,' : ''}`;
  const named = connectionName === undefined ? '' : ` ('${connectionName}')`;
  return [
    `${consumerTag === undefined ? 'A get' : consumer} has held it for ${durationOf(nowMs - sinceMs)}, since ${timeOf(sinceMs)}.`,
    `That is user '${user}', on channel ${channel} of connection ${connection}${named}.`,
    ...(holder.awaitsCommit ? ['The client has answered, but has not committed its transaction.'] : []),
  ];
}

function durationOf(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 120) return counted(seconds, 'second');
  return seconds < 7200 ? counted(Math.floor(seconds / 60), 'minute') : counted(Math.floor(seconds / 3600), 'hour');
}

function expiryLine(expiresAtMs: number, nowMs: number): string {
  if (expiresAtMs > nowMs) return `It expires at ${timeOf(expiresAtMs)}.`;
  return `It expired at ${timeOf(expiresAtMs)}, and leaves the queue when it reaches the head.`;
}

function deathLine({ queue, reason, count, firstAtMs }: DeathRecord): string {
  const first = firstAtMs === undefined ? '' : `${count > 1 ? ', first' : ''} at ${timeOf(firstAtMs)}`;
  return `It was dead-lettered from queue '${queue}' (${reason}) ${count === 1 ? 'once' : counted(count, 'time')}${first}.`;
}

function whenOf({ firstAtMs, atMs }: GroupedLoss['loss']): string {
  return firstAtMs === atMs ? `at ${timeOf(atMs)}` : `between ${timeOf(firstAtMs)} and ${timeOf(atMs)}`;
}

function lossLines({ group, loss }: GroupedLoss, id: string): string[] {
  const times = loss.count > 1 ? ` ${counted(loss.count, 'time')}` : '';
  const fate = loss.cause === 'returned' ? 'returned' : group.reason === 'refused' ? 'refused' : 'lost';
  return [`${nameOf(loss, id)} was ${fate}${times} ${whenOf(loss)}.`, indented(`${describeLoss(group, loss)}.`)];
}

function limitLines({ stoppedBy, searched, unfinishedQueues }: Search): string[] {
  const names = unfinishedQueues.slice(0, MAX_NAMED).map((name) => `'${name}'`);
  const more = unfinishedQueues.length - names.length;
  const queues = `these queues: ${names.join(', ')}${more > 0 ? ` and ${numberOf(more)} more` : ''}`;
  const limit = stoppedBy === 'found' ? `${MAX_FOUND} matches` : counted(searched, 'message');
  return [
    ...(stoppedBy ? [`The search stopped at its limit of ${limit}.`] : []),
    ...(stoppedBy
      ? [indented(`It did not finish the delayed exchanges${names.length > 0 ? `, nor ${queues}` : ''}.`)]
      : []),
  ];
}

function unknownLines({ recordSinceMs, shortened, evictedUpToMs, unidentified, isTracing }: Findings): string[] {
  const more = shortened.length - MAX_NAMED;
  const gaps = [
    ...shortened
      .slice(0, MAX_NAMED)
      .map(
        (group) => `For ${placeOf(group)} (${group.reason}) it reaches only to ${timeOf(group.evictedUpToMs ?? 0)}.`,
      ),
    ...(more > 0 ? [`It is also shorter in ${counted(more, 'more case')}.`] : []),
    ...(evictedUpToMs === undefined
      ? []
      : [`For some queues or exchanges it reaches only to ${timeOf(evictedUpToMs)}.`]),
  ];
  return [
    `The record of losses does not have it. That reaches back to ${timeOf(recordSinceMs)}, and starts again at a restart.`,
    ...gaps.map(indented),
    ...(unidentified.length > 0 ? ['It may be among these, which were removed without being read:'] : []),
    ...unidentified.map(({ group, loss }) =>
      indented(`${describeLoss(group, loss)} (${counted(loss.count, 'message')}, ${whenOf(loss)}).`),
    ),
    isTracing
      ? 'The trace does not have it either. Outside the trace, a message that was consumed leaves no record.'
      : 'A message that was consumed leaves no record, unless the trace is on.',
  ];
}
