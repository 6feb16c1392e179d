import { type Permits, type VersionName, versionOf } from '../../../src/core/version/versions.ts';
import type { LaunchOptions } from '../../../src/server/launch.ts';
import { durableStage, textOf } from '../../support/stage.ts';

export const as = (name: VersionName, permits: Permits = {}) => ({ settings: { version: versionOf(name, permits) } });

export const quorum = (given = {}) => ({ arguments: { 'x-queue-type': 'quorum', ...given } });

export const retrying = (type = 'all', given = {}) =>
  quorum({ 'x-delayed-retry-type': type, 'x-delayed-retry-min': 600, 'x-delayed-retry-max': 1500, ...given });

/** Each message as its text, and then its counts of acquisitions and of failed deliveries. */
export const countsOf = (messages) =>
  messages.map((message) => {
    const { 'x-acquired-count': acquired = 0, 'x-delivery-count': failed = 0 } = message.properties.headers ?? {};
    return `${textOf(message)} ${acquired}/${failed}`;
  });

/** A stage on LevelDB whose `restartAs` and `crashAs` change the version. */
export async function versionedStage(name: VersionName, options: LaunchOptions = {}) {
  const settings = { ...options.settings, version: versionOf(name) };
  const broker = await durableStage({ ...options, settings });
  const changeTo = (next: VersionName) => async () => Object.assign(settings, as(next).settings);
  return Object.assign(broker, {
    restartAs: (next: VersionName) => broker.restart(changeTo(next)),
    crashAs: (next: VersionName) => broker.crash(changeTo(next)),
  });
}
