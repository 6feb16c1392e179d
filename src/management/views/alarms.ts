import type { Broker } from '../../core/broker/broker.ts';
import { LOW_ON_DISK, LOW_ON_MEMORY } from '../../core/broker/gauges.ts';

interface AlarmView {
  readonly node: string;
  readonly kind: 'memory' | 'disk' | 'writes' | 'store' | 'other';
  readonly cause: string | undefined;
}

/** All that fails this node's health check. */
export function alarmViews(broker: Broker): AlarmView[] {
  const { store, vhosts, settings } = broker;
  const blockedFor = broker.checkPublishing();
  const failing = [store, ...vhosts.all].find(({ journal }) => journal.isFailing)?.journal;
  const alarms: AlarmView[] = [];
  const add = (kind: AlarmView['kind'], cause?: string) => alarms.push({ node: settings.nodeName, kind, cause });
  if (blockedFor?.includes(LOW_ON_MEMORY)) add('memory');
  if (blockedFor?.includes(LOW_ON_DISK)) add('disk');
  if (failing) add('writes', failing.lastFailure);
  if (blockedFor && alarms.length === 0) add('other', blockedFor);
  if (store.health.problem) add('store', store.health.problem);
  return alarms;
}
