// The test kit's clock, reset and faults, for suites in other languages. They exist only under `--dev`.
import * as v from 'valibot';
import { shortText } from '../../definitions/shapes.ts';
import type { Workbench } from '../../workbench/workbench.ts';
import type { Call, Route } from '../call.ts';

const reasonOf = (call: Call) => call.body(v.object({ reason: v.optional(shortText) })).reason;
const action = (path: string, handle: Route[3]): Route => ['POST', `/dev/${path}`, 'administrator', handle];

export function devRoutes(workbench: Workbench): Route[] {
  const { faults } = workbench;
  const clock = (): object => ({ now: workbench.nowMs() });
  return [
    ['GET', '/dev/clock', 'administrator', clock],
    action('clock/advance', (call) => workbench.advance(call.body(v.object({ ms: v.number() })).ms).then(clock)),
    action('reset', () => workbench.reset()),
    action('restart', () => workbench.restart()),
    action('faults/drop-connections', () => faults.dropConnections()),
    action('faults/close-connections', (call) => faults.closeConnections(reasonOf(call))),
    action('faults/block-publishers', (call) => faults.blockPublishers(reasonOf(call))),
    action('faults/unblock-publishers', () => faults.unblockPublishers()),
    action('faults/nack-publishes', (call) =>
      faults.nackPublishes(call.body(v.object({ count: v.optional(v.number()) })).count),
    ),
    action('faults/hold-confirms', () => faults.holdConfirms()),
    action('faults/release-confirms', () => faults.releaseConfirms()),
    action('faults/cancel-consumers', (call) => {
      const { queue, vhost } = call.body(v.object({ queue: v.string(), vhost: v.optional(v.string()) }));
      return faults.cancelConsumers(queue, { vhost });
    }),
    action('faults/clear', () => faults.clear()),
  ];
}
