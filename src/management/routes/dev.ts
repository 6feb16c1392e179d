// The test kit's clock, reset and faults, for suites in other languages. They exist only under `--dev`.
import * as v from 'valibot';
import { shortText } from '../../core/definitions/shapes.ts';
import type { Route } from '../api-request.ts';
import type { DevControls } from '../context.ts';
import { badRequest } from '../errors.ts';
import { type Input, strictRoute } from './strict.ts';

const NOT_A_DEV_STORE =
  'this data folder has been used without --dev, so a reset may not erase it. Start with --memory, or with a new --data-dir';

const withReason = { reason: v.optional(shortText) };

function action<Fields extends v.ObjectEntries>(path: string, fields: Fields, act: (input: Input<Fields>) => unknown) {
  return strictRoute(['POST', `/dev/${path}`, 'administrator'], fields, (_call, input) => act(input));
}

export function devRoutes(testControls: DevControls): Route[] {
  const { faults } = testControls;
  const clock = (): object => ({ now: testControls.nowMs() });
  return [
    strictRoute(['GET', '/dev/clock', 'administrator'], {}, clock),
    action('clock/advance', { ms: v.number() }, ({ ms }) => testControls.advance(ms).then(clock)),
    action('reset', {}, () => {
      if (!testControls.isDisposable) throw badRequest(NOT_A_DEV_STORE);
      return testControls.reset();
    }),
    action('restart', {}, () => testControls.restart()),
    action('faults/drop-connections', {}, () => faults.dropConnections()),
    action('faults/close-connections', withReason, ({ reason }) => faults.closeConnections(reason)),
    action('faults/block-publishers', withReason, ({ reason }) => faults.blockPublishers(reason)),
    action('faults/unblock-publishers', {}, () => faults.unblockPublishers()),
    action('faults/nack-publishes', { count: v.optional(v.number()) }, ({ count }) => faults.nackPublishes(count)),
    action('faults/hold-confirms', {}, () => faults.holdConfirms()),
    action('faults/release-confirms', {}, () => faults.releaseConfirms()),
    action('faults/cancel-consumers', { queue: v.string(), vhost: v.optional(v.string()) }, ({ queue, vhost }) =>
      faults.cancelConsumers(queue, { vhost }),
    ),
    action('faults/clear', {}, () => faults.clear()),
  ];
}
