// The test kit, for suites in other languages. These routes exist only under `--dev`.
import * as v from 'valibot';
import { shortText } from '../../core/definitions/shapes.ts';
import type { Route } from '../api-request.ts';
import type { DevControls } from '../dev-controls.ts';
import { badRequest } from '../errors.ts';
import { devRoute } from './dev-route.ts';
import { watchingRoutes } from './dev-watching.ts';

const NOT_A_DEV_STORE =
  'this data folder has been used without --dev, so a test may not erase or expire its data. Start with --memory, or with a new --data-dir';

const withReason = { reason: v.optional(shortText) };
const advancing = { ms: v.number(), grace_ms: v.optional(v.number()) };

export function devRoutes(controls: DevControls): Route[] {
  const { faults } = controls;
  const clock = (vhost: string | undefined): object => ({ now: controls.nowMs(vhost) });
  const erasing = (erase: () => Promise<void>): Promise<void> => {
    if (!controls.isDisposable) throw badRequest(NOT_A_DEV_STORE);
    return erase();
  };
  return [
    devRoute('GET', 'clock', {}, ({ vhost }) => clock(vhost)),
    devRoute('POST', 'clock/advance', advancing, ({ ms, vhost, grace_ms }) =>
      erasing(() => controls.advance(ms, vhost, grace_ms)).then(() => clock(vhost)),
    ),
    devRoute('GET', 'warnings', {}, ({ vhost }) =>
      controls.warnings(vhost).map(({ routingKey, ...warning }) => ({ ...warning, routing_key: routingKey })),
    ),
    devRoute('POST', 'reset', {}, ({ vhost }) => erasing(() => controls.reset(vhost))),
    devRoute('POST', 'clear-messages', {}, ({ vhost }) => erasing(() => controls.clearMessages(vhost))),
    devRoute('POST', 'restart', {}, ({ vhost }) => controls.restart(vhost)),
    devRoute('POST', 'stop', {}, ({ vhost }) => controls.stop(vhost)),
    devRoute('POST', 'start', {}, ({ vhost }) => controls.start(vhost)),
    ...watchingRoutes(controls),
    devRoute('POST', 'faults/drop-connections', {}, (scope) => faults.dropConnections(scope)),
    devRoute('POST', 'faults/close-connections', withReason, ({ reason, vhost }) =>
      faults.closeConnections(reason, { vhost }),
    ),
    devRoute('POST', 'faults/freeze-connections', {}, (scope) => faults.freezeConnections(scope)),
    devRoute('POST', 'faults/unfreeze-connections', {}, (scope) => faults.unfreezeConnections(scope)),
    devRoute('POST', 'faults/crash', {}, (scope) => faults.crash(scope)),
    devRoute('POST', 'faults/block-publishers', withReason, ({ reason, vhost }) =>
      faults.blockPublishers(reason, { vhost }),
    ),
    devRoute('POST', 'faults/unblock-publishers', {}, (scope) => faults.unblockPublishers(scope)),
    devRoute('POST', 'faults/nack-publishes', { count: v.optional(v.number()) }, ({ count, vhost }) =>
      faults.nackPublishes(count, { vhost }),
    ),
    devRoute('POST', 'faults/hold-confirms', {}, (scope) => faults.holdConfirms(scope)),
    devRoute('POST', 'faults/release-confirms', {}, (scope) => faults.releaseConfirms(scope)),
    devRoute('POST', 'faults/cancel-consumers', { queue: v.string() }, ({ queue, vhost }) =>
      faults.cancelConsumers(queue, { vhost }),
    ),
    devRoute('POST', 'faults/clear', {}, (scope) => faults.clear(scope)),
  ];
}
