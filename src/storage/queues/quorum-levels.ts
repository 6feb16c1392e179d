// The levels under which a quorum queue stores its messages.

export const NORMAL_LEVEL = 0;
export const HIGH_LEVEL = 1;
/** It holds the dead letters that wait for their target. */
export const DEAD_LETTER_LEVEL = 2;

/** A queue that tells all priorities apart stores these two at the normal and the high level. */
const NORMAL_PRIORITY = 4;
const HIGH_PRIORITY = 5;
const MAX_PRIORITY = 31;
/** Each other priority is stored at this level plus its number. */
const FIRST_NUMBERED_LEVEL = 32;

export function levelOfPriority(priority: number): number {
  if (priority === NORMAL_PRIORITY) return NORMAL_LEVEL;
  if (priority === HIGH_PRIORITY) return HIGH_LEVEL;
  return FIRST_NUMBERED_LEVEL + Math.min(priority, MAX_PRIORITY);
}

export function priorityOfLevel(level: number): number {
  if (level === NORMAL_LEVEL) return NORMAL_PRIORITY;
  return level === HIGH_LEVEL ? HIGH_PRIORITY : level - FIRST_NUMBERED_LEVEL;
}
