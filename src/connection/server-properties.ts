import { hostname } from 'node:os';
import { type FieldTable, field, tableOf } from '../codec/field.ts';
import { VERSION } from '../runtime/version.ts';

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

export const SERVER_PROPERTIES: FieldTable = tableOf({
  capabilities: field.table(new Map(CAPABILITIES.map((name) => [name, field.boolean(true)]))),
  cluster_name: field.string(`leveret@${hostname()}`),
  copyright: field.string('Copyright (c) The Leveret authors'),
  information: field.string(`Leveret ${VERSION}, an independent substitute for RabbitMQ. MIT licence.`),
  platform: field.string(`Leveret ${VERSION} on Node.js ${process.versions.node}`),
  // Clients pick their behaviour from these two: kombu, and so Celery, picks the meaning of basic.qos.
  product: field.string('RabbitMQ'),
  version: field.string('4.2.5'),
});
