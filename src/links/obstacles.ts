import type { End } from './ends/end.ts';
import type { Forwarder } from './forwarder.ts';

export const OBSTACLES = {
  refused: 'the destination refuses messages, as a full queue does. They are kept and tried again',
  unroutable: 'the destination routes messages to no queue. They are kept and tried again',
};

/** Why a running link holds messages back just now. */
export function obstacleOf({ obstacle, unreadable }: Forwarder, { blockedFor }: End): string | undefined {
  if (blockedFor !== undefined) return `the destination is blocked: ${blockedFor}`;
  if (obstacle) return OBSTACLES[obstacle];
  return unreadable && `a message stays at the source, because it cannot be read: ${unreadable}`;
}
