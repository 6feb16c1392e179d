import { connectionForced } from '../../message/errors.ts';
import { bodySize } from '../../message/message.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import { LIMITS, LIMITS_IN_A_TURN, Subject } from './fields.ts';
import type { Criteria, Judge, Judgement } from './judge.ts';
import { type Authorize, withRights } from './rights.ts';
import type { Cursor, Found, Source, Span } from './source.ts';

/** The work of one turn, in the scheduler's units. A client that waits for an answer waits this long at most. */
const SLICE_UNITS = 500;
/** A message of this size pays for its turn beforehand, so that many searches do not all work on one in the same turn. */
const LARGE = { bytes: 256 * 1024, bytesPerUnit: 64 };

/** The messages that a search or a job is about. */
export interface Selection {
  readonly vhost: VirtualHost;
  readonly source: Source;
  readonly span: Span;
  readonly criteria: Criteria;
  readonly judge: Judge;
  readonly authorize: Authorize;
}

export interface Examined extends Judgement {
  readonly subject: Subject;
  readonly cursor: Cursor;
}

/**
 * Yields each message that the user may see, and whether it matches. It takes turns with the broker's clients, and
 * checks the user's rights again after each read. Work that the caller adds to a subject's `units` counts too.
 */
export async function* examine(selection: Selection): AsyncGenerator<Examined> {
  const { vhost, source, span, judge, authorize } = selection;
  const visibleOf = (messages: readonly Found[]): Promise<Found[]> =>
    withRights(authorize, (access) => {
      source.check(access);
      return messages.filter(({ message }) => source.shows(message, access));
    });
  let units = 0;
  await visibleOf([]);
  for await (const { messages, cursorAfter, tryVisit } of source.read(span)) {
    for (const found of await visibleOf(messages)) {
      const { length } = found.message.bytes;
      if (length >= LARGE.bytes) await vhost.scheduler.giveWay(Math.floor(length / LARGE.bytesPerUnit));
      const subject = new Subject(found, vhost.clock.nowMs(), LIMITS_IN_A_TURN);
      let judgement = judge(subject);
      if (judgement.matches === undefined && bodySize(found.message) <= LIMITS.bodyBytes)
        judgement = await judgeCostly(selection, subject);
      const { matches, group } = judgement;
      if (tryVisit?.(found) !== false) yield { subject, matches, group, cursor: cursorAfter(found) };
      units += subject.units;
      if (units < SLICE_UNITS) continue;
      await vhost.scheduler.giveWay(units);
      units = 0;
    }
  }
  await visibleOf([]);
}

async function judgeCostly({ vhost, criteria }: Selection, subject: Subject): Promise<Judgement> {
  const { judgeInThread } = await import('./judge-thread.ts');
  const answer = await judgeInThread(criteria, subject, () => {
    if (!vhost.isOpen) throw connectionForced(`vhost '${vhost.name}' is down`);
  });
  subject.units += answer.units;
  return answer;
}
