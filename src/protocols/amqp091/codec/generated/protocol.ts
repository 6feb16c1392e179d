// Generated from spec/amqp.json by `npm run generate`. Do not edit.
import type { FieldTable } from '../../../../message/field.ts';

export const FrameType = {
  method: 1,
  header: 2,
  body: 3,
  heartbeat: 8,
} as const;

export const ReplyCode = {
  REPLY_SUCCESS: 200,
  CONTENT_TOO_LARGE: 311,
  NO_ROUTE: 312,
  NO_CONSUMERS: 313,
  CONNECTION_FORCED: 320,
  INVALID_PATH: 402,
  ACCESS_REFUSED: 403,
  NOT_FOUND: 404,
  RESOURCE_LOCKED: 405,
  PRECONDITION_FAILED: 406,
  FRAME_ERROR: 501,
  SYNTAX_ERROR: 502,
  COMMAND_INVALID: 503,
  CHANNEL_ERROR: 504,
  UNEXPECTED_FRAME: 505,
  RESOURCE_ERROR: 506,
  NOT_ALLOWED: 530,
  NOT_IMPLEMENTED: 540,
  INTERNAL_ERROR: 541,
} as const;

export type Method =
  | { name: 'connection.start'; versionMajor: number; versionMinor: number; serverProperties: FieldTable; mechanisms: string; locales: string }
  | { name: 'connection.start-ok'; clientProperties: FieldTable; mechanism: string; response: Buffer; locale: string }
  | { name: 'connection.secure'; challenge: Buffer }
  | { name: 'connection.secure-ok'; response: Buffer }
  | { name: 'connection.tune'; channelMax: number; frameMax: number; heartbeat: number }
  | { name: 'connection.tune-ok'; channelMax: number; frameMax: number; heartbeat: number }
  | { name: 'connection.open'; virtualHost: string }
  | { name: 'connection.open-ok' }
  | { name: 'connection.close'; replyCode: number; replyText: string; classId: number; methodId: number }
  | { name: 'connection.close-ok' }
  | { name: 'connection.blocked'; reason: string }
  | { name: 'connection.unblocked' }
  | { name: 'connection.update-secret'; newSecret: Buffer; reason: string }
  | { name: 'connection.update-secret-ok' }
  | { name: 'channel.open' }
  | { name: 'channel.open-ok' }
  | { name: 'channel.flow'; active: boolean }
  | { name: 'channel.flow-ok'; active: boolean }
  | { name: 'channel.close'; replyCode: number; replyText: string; classId: number; methodId: number }
  | { name: 'channel.close-ok' }
  | { name: 'access.request'; realm: string; exclusive: boolean; passive: boolean; active: boolean; write: boolean; read: boolean }
  | { name: 'access.request-ok'; ticket: number }
  | { name: 'exchange.declare'; exchange: string; type: string; passive: boolean; durable: boolean; autoDelete: boolean; internal: boolean; nowait: boolean; arguments: FieldTable }
  | { name: 'exchange.declare-ok' }
  | { name: 'exchange.delete'; exchange: string; ifUnused: boolean; nowait: boolean }
  | { name: 'exchange.delete-ok' }
  | { name: 'exchange.bind'; destination: string; source: string; routingKey: string; nowait: boolean; arguments: FieldTable }
  | { name: 'exchange.bind-ok' }
  | { name: 'exchange.unbind'; destination: string; source: string; routingKey: string; nowait: boolean; arguments: FieldTable }
  | { name: 'exchange.unbind-ok' }
  | { name: 'queue.declare'; queue: string; passive: boolean; durable: boolean; exclusive: boolean; autoDelete: boolean; nowait: boolean; arguments: FieldTable }
  | { name: 'queue.declare-ok'; queue: string; messageCount: number; consumerCount: number }
  | { name: 'queue.bind'; queue: string; exchange: string; routingKey: string; nowait: boolean; arguments: FieldTable }
  | { name: 'queue.bind-ok' }
  | { name: 'queue.purge'; queue: string; nowait: boolean }
  | { name: 'queue.purge-ok'; messageCount: number }
  | { name: 'queue.delete'; queue: string; ifUnused: boolean; ifEmpty: boolean; nowait: boolean }
  | { name: 'queue.delete-ok'; messageCount: number }
  | { name: 'queue.unbind'; queue: string; exchange: string; routingKey: string; arguments: FieldTable }
  | { name: 'queue.unbind-ok' }
  | { name: 'basic.qos'; prefetchSize: number; prefetchCount: number; global: boolean }
  | { name: 'basic.qos-ok' }
  | { name: 'basic.consume'; queue: string; consumerTag: string; noLocal: boolean; noAck: boolean; exclusive: boolean; nowait: boolean; arguments: FieldTable }
  | { name: 'basic.consume-ok'; consumerTag: string }
  | { name: 'basic.cancel'; consumerTag: string; nowait: boolean }
  | { name: 'basic.cancel-ok'; consumerTag: string }
  | { name: 'basic.publish'; exchange: string; routingKey: string; mandatory: boolean; immediate: boolean }
  | { name: 'basic.return'; replyCode: number; replyText: string; exchange: string; routingKey: string }
  | { name: 'basic.deliver'; consumerTag: string; deliveryTag: number; redelivered: boolean; exchange: string; routingKey: string }
  | { name: 'basic.get'; queue: string; noAck: boolean }
  | { name: 'basic.get-ok'; deliveryTag: number; redelivered: boolean; exchange: string; routingKey: string; messageCount: number }
  | { name: 'basic.get-empty' }
  | { name: 'basic.ack'; deliveryTag: number; multiple: boolean }
  | { name: 'basic.reject'; deliveryTag: number; requeue: boolean }
  | { name: 'basic.recover-async'; requeue: boolean }
  | { name: 'basic.recover'; requeue: boolean }
  | { name: 'basic.recover-ok' }
  | { name: 'basic.nack'; deliveryTag: number; multiple: boolean; requeue: boolean }
  | { name: 'confirm.select'; nowait: boolean }
  | { name: 'confirm.select-ok' }
  | { name: 'tx.select' }
  | { name: 'tx.select-ok' }
  | { name: 'tx.commit' }
  | { name: 'tx.commit-ok' }
  | { name: 'tx.rollback' }
  | { name: 'tx.rollback-ok' };

export type MethodName = Method['name'];
export type MethodOf<Name extends MethodName> = Extract<Method, { name: Name }>;

/** The class id in the high 16 bits and the method id in the low 16, as on the wire. */
export const METHOD_IDS: Record<MethodName, number> = {
  'connection.start': 0x000a000a,
  'connection.start-ok': 0x000a000b,
  'connection.secure': 0x000a0014,
  'connection.secure-ok': 0x000a0015,
  'connection.tune': 0x000a001e,
  'connection.tune-ok': 0x000a001f,
  'connection.open': 0x000a0028,
  'connection.open-ok': 0x000a0029,
  'connection.close': 0x000a0032,
  'connection.close-ok': 0x000a0033,
  'connection.blocked': 0x000a003c,
  'connection.unblocked': 0x000a003d,
  'connection.update-secret': 0x000a0046,
  'connection.update-secret-ok': 0x000a0047,
  'channel.open': 0x0014000a,
  'channel.open-ok': 0x0014000b,
  'channel.flow': 0x00140014,
  'channel.flow-ok': 0x00140015,
  'channel.close': 0x00140028,
  'channel.close-ok': 0x00140029,
  'access.request': 0x001e000a,
  'access.request-ok': 0x001e000b,
  'exchange.declare': 0x0028000a,
  'exchange.declare-ok': 0x0028000b,
  'exchange.delete': 0x00280014,
  'exchange.delete-ok': 0x00280015,
  'exchange.bind': 0x0028001e,
  'exchange.bind-ok': 0x0028001f,
  'exchange.unbind': 0x00280028,
  'exchange.unbind-ok': 0x00280033,
  'queue.declare': 0x0032000a,
  'queue.declare-ok': 0x0032000b,
  'queue.bind': 0x00320014,
  'queue.bind-ok': 0x00320015,
  'queue.purge': 0x0032001e,
  'queue.purge-ok': 0x0032001f,
  'queue.delete': 0x00320028,
  'queue.delete-ok': 0x00320029,
  'queue.unbind': 0x00320032,
  'queue.unbind-ok': 0x00320033,
  'basic.qos': 0x003c000a,
  'basic.qos-ok': 0x003c000b,
  'basic.consume': 0x003c0014,
  'basic.consume-ok': 0x003c0015,
  'basic.cancel': 0x003c001e,
  'basic.cancel-ok': 0x003c001f,
  'basic.publish': 0x003c0028,
  'basic.return': 0x003c0032,
  'basic.deliver': 0x003c003c,
  'basic.get': 0x003c0046,
  'basic.get-ok': 0x003c0047,
  'basic.get-empty': 0x003c0048,
  'basic.ack': 0x003c0050,
  'basic.reject': 0x003c005a,
  'basic.recover-async': 0x003c0064,
  'basic.recover': 0x003c006e,
  'basic.recover-ok': 0x003c006f,
  'basic.nack': 0x003c0078,
  'confirm.select': 0x0055000a,
  'confirm.select-ok': 0x0055000b,
  'tx.select': 0x005a000a,
  'tx.select-ok': 0x005a000b,
  'tx.commit': 0x005a0014,
  'tx.commit-ok': 0x005a0015,
  'tx.rollback': 0x005a001e,
  'tx.rollback-ok': 0x005a001f,
};
