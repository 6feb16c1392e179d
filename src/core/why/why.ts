import { hasId } from '../../message/ids.ts';
import type { LossGroup } from '../losses/loss.ts';
import type { TraceRecord } from '../trace/event.ts';
import { historiesWith } from '../trace/filter.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import { MAX_FOUND, Search, type SearchRequest } from './search.ts';
import { allowed, type Viewer } from './viewer.ts';
import { type GroupedLoss, latestLosses } from './visible-losses.ts';

const MAX_UNIDENTIFIED = 5;

/** All that a vhost knows about an id. Each list is oldest first, and has at most the latest `MAX_FOUND`. */
export interface Findings {
  readonly id: string;
  readonly nowMs: number;
  readonly search: Search;
  readonly losses: GroupedLoss[];
  /** The latest losses whose messages were not read, and so may have had the id. */
  readonly unidentified: GroupedLoss[];
  readonly events: TraceRecord[];
  readonly isTracing: boolean;
  readonly recordSinceMs: number;
  /** The groups that no longer reach back that far. */
  readonly shortened: LossGroup[];
  /** The time of the latest loss whose whole group had to make room. */
  readonly evictedUpToMs: number | undefined;
}

/** Finds where the messages with a message id or correlation id are, and what became of those that are gone. */
export async function why(vhost: VirtualHost, viewerNow: () => Viewer, request: SearchRequest): Promise<Findings> {
  const { id } = request;
  const search = new Search(vhost, viewerNow(), request);
  // The search comes first, so that a message which is lost meanwhile is in the record by the time that is read.
  await search.run();
  const viewer = viewerNow();
  await search.keepAllowed(viewer);
  const { losses: record, lastTrace: trace } = vhost.tap;
  const groups = await allowed(record.groups, (group) => viewer.allowsGroup(group));
  const losses = await latestLosses(groups, viewer, MAX_FOUND, (loss) => hasId(loss, id));
  const unidentified = await latestLosses(groups, viewer, MAX_UNIDENTIFIED, (loss) => loss.exchange === undefined);
  const history = historiesWith(trace?.records ?? [], (event) => hasId(event, id));
  const events = await allowed(history.reverse(), (event) => viewer.allowsEvent(event), MAX_FOUND);
  return {
    id,
    nowMs: vhost.clock.nowMs(),
    search,
    losses: losses.reverse(),
    unidentified: unidentified.reverse(),
    events: events.reverse(),
    isTracing: trace?.isRecording === true,
    recordSinceMs: record.sinceMs,
    shortened: groups.filter((group) => group.evictedUpToMs !== undefined),
    evictedUpToMs: record.evictedUpToMs,
  };
}
