import { nextTurn } from './real-time.ts';

/** How long a long job works before clients get a turn. */
const TURN_MS = 5;

/** Monotonic time that advances within a turn of the event loop, unlike a `Clock`'s. */
export type TurnClock = () => number;

/** Runs a step for each item, and yields to the event loop regularly so that clients are not stalled. */
export async function inTurns<Item>(
  nowMs: TurnClock,
  items: Iterable<Item>,
  step: (item: Item) => void,
): Promise<void> {
  let turnStartMs = nowMs();
  for (const item of items) {
    step(item);
    if (nowMs() - turnStartMs < TURN_MS) continue;
    await nextTurn();
    turnStartMs = nowMs();
  }
}

export async function mapInTurns<Item, Result>(
  nowMs: TurnClock,
  items: Iterable<Item>,
  map: (item: Item) => Result,
): Promise<Result[]> {
  const results: Result[] = [];
  await inTurns(nowMs, items, (item) => results.push(map(item)));
  return results;
}
