import type { End } from './ends/end.ts';
import type { Forwarder } from './forwarder.ts';

export const OBSTACLES = {
  refused: 'the destination refuses messages, as a full queue does. They are kept and tried again',
  unroutable: 'the destination routes messages to no queue. They are kept and tried again',
};

const HELD_UP =
  "No other message passes this one, because the link has restarted while it held a remote quorum queue's messages. Let the destination take it, or delete the link, remove the message from the source, and set the link again";

/** Why a link holds messages back just now. */
export function obstacleOf(forwarder: Forwarder, destination: End): string | undefined {
  const cause = causeOf(forwarder, destination);
  return forwarder.isHeldUpByOne ? `${cause ?? 'the destination has not taken a message'}. ${HELD_UP}` : cause;
}

function causeOf({ obstacle, unreadable }: Forwarder, { blockedFor }: End): string | undefined {
  if (blockedFor !== undefined) return `the destination is blocked: ${blockedFor}`;
  if (obstacle) return OBSTACLES[obstacle];
  return unreadable && `a message stays at the source, because it cannot be read: ${unreadable}`;
}
