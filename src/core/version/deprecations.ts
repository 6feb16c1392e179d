import { BrokerError } from '../../message/errors.ts';
import type { DeprecatedFeature, Version } from './versions.ts';

export function isPermitted(version: Version, feature: DeprecatedFeature): boolean {
  const phase = version[feature];
  if (phase === 'current' || phase === 'removed') return phase === 'current';
  return version.permits[feature] ?? phase === 'permitted';
}

/** Throws RabbitMQ's error, which closes the connection. */
export function checkPermitted(version: Version, feature: DeprecatedFeature): void {
  if (!isPermitted(version, feature)) throw new BrokerError('INTERNAL_ERROR', refusalOf(version, feature));
}

/** These are RabbitMQ's reply texts, because people search for them. */
export function refusalOf(version: Version, feature: DeprecatedFeature): string {
  const setting = (value: boolean): string => `    "deprecated_features.permit.${feature} = ${value}"`;
  const removal =
    'The feature will be removed from a future major RabbitMQ version, regardless of the configuration; actual version to be determined.';
  const lines =
    version[feature] === 'denied'
      ? ['By default, this feature is not permitted anymore.', removal, 'To continue using it, set:', setting(true)]
      : [
          'Its use is not permitted per the configuration (overriding the default, which is permitted):',
          setting(false),
          'Its use will not be permitted by default in a future minor RabbitMQ version.',
        ];
  return [`Feature \`${feature}\` is deprecated.`, ...lines].join('\n');
}
