import { nextTurn } from './real-time.ts';

/** How long a long job works before clients get a turn. */
const TURN_MS = 5;

/** A monotonic time that moves on within one turn of the event loop, which a `Clock`'s does not. */
export type TurnClock = () => number;

/** Takes a step for each of many items without stalling anyone. */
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
