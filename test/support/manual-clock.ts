import { nextTurn } from '../../src/runtime/real-time.ts';
import { DrivenClock } from '../../src/server/test-controls/driven-clock.ts';

/** A clock that moves only when told. */
export class ManualClock extends DrivenClock {
  constructor(nowMs = Date.now()) {
    super(nowMs);
  }

  override advance(ms: number, settle: () => Promise<unknown> = nextTurn): Promise<void> {
    return super.advance(ms, settle);
  }
}
