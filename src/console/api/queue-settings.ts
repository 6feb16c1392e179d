import type { Queue } from './types.ts';

/** A queue's argument, or else its policy's key. That is not the value in force for a limit, where the lower one holds. */
export function settingOf(queue: Pick<Queue, 'arguments' | 'effective_policy_definition'>, name: string): unknown {
  return queue.arguments[`x-${name}`] ?? queue.effective_policy_definition[name];
}
