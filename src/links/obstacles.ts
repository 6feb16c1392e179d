import type { End } from './ends/end.ts';
import type { Forwarder } from './forwarder.ts';

export const OBSTACLES = {
  refused: 'the destination refuses messages, as a full queue does. They are kept and tried again',
  unroutable: 'the destination routes messages to no queue. They are kept and tried again',
};

/** Why a running link moves nothing just now. */
export function obstacleOf({ obstacle }: Forwarder, { blockedFor }: End): string | undefined {
  return blockedFor !== undefined ? `the destination is blocked: ${blockedFor}` : obstacle && OBSTACLES[obstacle];
}
