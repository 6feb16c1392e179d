import type { Loss, LossGroup } from '../losses/loss.ts';
import { allowed, type Viewer } from './viewer.ts';

export interface GroupedLoss {
  readonly group: LossGroup;
  readonly loss: Loss;
}

/** The latest of the groups' losses that are wanted and that the viewer may see, latest first. */
export function latestLosses(
  groups: readonly LossGroup[],
  viewer: Viewer,
  limit: number,
  isWanted: (loss: Loss) => boolean = () => true,
): Promise<GroupedLoss[]> {
  const wanted = groups.flatMap((group) => group.losses.filter(isWanted).map((loss) => ({ group, loss })));
  wanted.sort((a, b) => b.loss.seq - a.loss.seq);
  return allowed(wanted, ({ group, loss }) => viewer.allowsLoss(group, loss), limit);
}
