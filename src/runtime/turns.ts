import { monotonicMs, nextTurn } from './real-time.ts';

/** How long a long job works before clients get a turn. */
const TURN_MS = 5;

/** Takes a step for each of many items without stalling anyone. */
export async function inTurns<Item>(items: Iterable<Item>, step: (item: Item) => void): Promise<void> {
  let turnStartMs = monotonicMs();
  for (const item of items) {
    step(item);
    if (monotonicMs() - turnStartMs < TURN_MS) continue;
    await nextTurn();
    turnStartMs = monotonicMs();
  }
}

export async function mapInTurns<Item, Result>(items: Iterable<Item>, map: (item: Item) => Result): Promise<Result[]> {
  const results: Result[] = [];
  await inTurns(items, (item) => results.push(map(item)));
  return results;
}
