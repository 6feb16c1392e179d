import { untilDecided } from '../../auth/undecided.ts';
import type { Message } from '../../message/message.ts';
import type { Loss, LossGroup } from '../losses/loss.ts';
import type { TraceRecord } from '../trace/event.ts';

/** What the one who asks may see. A check may throw `Undecided`. */
export interface Viewer {
  allowsSearching(queue: string): boolean;
  allowsExchange(exchange: string): boolean;
  allowsInExchange(exchange: string, message: Message): boolean;
  /** Whether the group's counts may be shown. Each of its losses needs `allowsLoss` too. */
  allowsGroup(group: LossGroup): boolean;
  allowsLoss(group: LossGroup, loss: Loss): boolean;
  allowsEvent(record: TraceRecord): boolean;
}

/** For code in the broker's own process. */
export const TRUSTED_VIEWER: Viewer = {
  allowsSearching: () => true,
  allowsExchange: () => true,
  allowsInExchange: () => true,
  allowsGroup: () => true,
  allowsLoss: () => true,
  allowsEvent: () => true,
};

/** The first `limit` items that `allows` lets through. A login back end may be asked about any number of them. */
export async function allowed<Item>(
  items: readonly Item[],
  allows: (item: Item) => boolean,
  limit = Infinity,
): Promise<Item[]> {
  const kept: Item[] = [];
  for (const item of items) {
    if (kept.length >= limit) break;
    if (await untilDecided(() => allows(item))) kept.push(item);
  }
  return kept;
}
