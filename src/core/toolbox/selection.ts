import type { VirtualHost } from '../vhost/vhost.ts';
import { Subject, TooLarge } from './fields.ts';
import type { Filter } from './filter.ts';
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
  readonly filter: Filter;
  readonly authorize: Authorize;
}

export interface Examined {
  readonly subject: Subject;
  /** Undefined if the message is too large for the filter. */
  readonly matches: boolean | undefined;
  readonly cursor: Cursor;
}

/**
 * Yields each message that the user may see, and whether it matches. It takes turns with the broker's clients, and
 * checks the user's rights again after each read. Work that the caller adds to a subject's `units` counts too.
 */
export async function* examine({ vhost, source, span, filter, authorize }: Selection): AsyncGenerator<Examined> {
  const visibleOf = (messages: readonly Found[]): Promise<Found[]> =>
    withRights(authorize, (access) => {
      source.check(access);
      return messages.filter(({ message }) => source.shows(message, access));
    });
  let units = 0;
  await visibleOf([]);
  for await (const { messages, cursorAfter } of source.read(span)) {
    for (const found of await visibleOf(messages)) {
      const { length } = found.message.bytes;
      if (length >= LARGE.bytes) await vhost.scheduler.giveWay(Math.floor(length / LARGE.bytesPerUnit));
      const subject = new Subject(found, vhost.clock.nowMs());
      yield { subject, matches: unlessTooLarge(() => filter(subject)), cursor: cursorAfter(found) };
      units += subject.units;
      if (units < SLICE_UNITS) continue;
      await vhost.scheduler.giveWay(units);
      units = 0;
    }
  }
  await visibleOf([]);
}

export function unlessTooLarge<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof TooLarge) return undefined;
    throw error;
  }
}
