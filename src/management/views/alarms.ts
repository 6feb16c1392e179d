import type { Broker } from '../../core/broker/broker.ts';
import { LOW_ON_DISK, LOW_ON_MEMORY } from '../../core/broker/gauges.ts';

/** A write that hangs never fails, so it is detected by its age. */
const SLOW_WRITE_MS = 10_000;

interface AlarmView {
  readonly node: string;
  readonly kind: 'memory' | 'disk' | 'writes' | 'slow_write' | 'store' | 'other';
  readonly cause: string | undefined;
}

/** All that fails this node's health check, and a write that takes too long. */
export function alarmViews(broker: Broker): AlarmView[] {
  const { store, vhosts, settings, clocks } = broker;
  const blockedFor = broker.checkPublishing();
  const journals = [store, ...vhosts.all].map(({ journal }) => journal);
  const failing = journals.find(({ isFailing }) => isFailing);
  const nowMs = clocks.monotonic.nowMs();
  const writingMs = journals.reduce((most, { writingSinceMs = nowMs }) => Math.max(most, nowMs - writingSinceMs), 0);
  const alarms: AlarmView[] = [];
  const add = (kind: AlarmView['kind'], cause?: string) => alarms.push({ node: settings.nodeName, kind, cause });
  if (blockedFor?.includes(LOW_ON_MEMORY)) add('memory');
  if (blockedFor?.includes(LOW_ON_DISK)) add('disk');
  if (failing) add('writes', failing.lastFailure);
  if (blockedFor && alarms.length === 0) add('other', blockedFor);
  if (!failing && writingMs >= SLOW_WRITE_MS)
    add('slow_write', `a write has taken over ${SLOW_WRITE_MS / 1000} seconds`);
  if (store.health.problem) add('store', store.health.problem);
  return alarms;
}
