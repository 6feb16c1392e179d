import type { Broker } from '../../core/broker/broker.ts';
import { type FieldTable, field } from '../../message/field.ts';
import { tableFrom } from '../../message/plain.ts';
import { VERSION } from '../../runtime/version.ts';

const CAPABILITIES = [
  'publisher_confirms',
  'exchange_exchange_bindings',
  'basic.nack',
  'consumer_cancel_notify',
  'connection.blocked',
  'consumer_priorities',
  'authentication_failure_close',
  'per_consumer_qos',
  'direct_reply_to',
];

export function serverPropertiesOf({ clusterName, federationName, settings }: Broker): FieldTable {
  const texts = tableFrom({
    cluster_name: clusterName,
    federation_name: federationName === clusterName ? undefined : federationName,
    copyright: 'Copyright (c) The Leveret authors',
    information: `Leveret ${VERSION}, an independent substitute for RabbitMQ. MIT licence.`,
    platform: `Leveret ${VERSION} on Node.js ${process.versions.node}`,
    // Clients adapt to the product and version. Kombu, and so Celery, chooses the meaning of basic.qos by them.
    product: 'RabbitMQ',
    version: settings.version.release,
    ...settings.serverProperties,
  });
  const capabilities = field.table(new Map(CAPABILITIES.map((name) => [name, field.boolean(true)])));
  return new Map(texts).set('capabilities', capabilities);
}
