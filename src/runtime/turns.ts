import { setImmediate as nextTurn } from 'node:timers/promises';

/** How long a long job works before clients get a turn. */
const TURN_MS = 5;

/** Takes a step for each of many items without stalling anyone. */
export async function inTurns<Item>(items: Iterable<Item>, step: (item: Item) => void): Promise<void> {
  let turnStartMs = performance.now();
  for (const item of items) {
    step(item);
    if (performance.now() - turnStartMs < TURN_MS) continue;
    await nextTurn();
    turnStartMs = performance.now();
  }
}
