// Generated from spec/amqp.json by `npm run generate`. Do not edit.
import type { Reader } from '../../../../message/reader.ts';
import { readTable } from '../../../../message/table.ts';
import { checkUtf8 } from '../protocol-error.ts';
import type { Method } from './protocol.ts';

/** Returns nothing for an id that names no method. */
export function readMethodFields(id: number, reader: Reader): Method | undefined {
  switch (id) {
    case 0x003c0028: {
      reader.short();
      const exchange = reader.shortstr();
      const routingKey = reader.shortstr();
      const bits = reader.octet();
      return { name: 'basic.publish', exchange, routingKey, mandatory: (bits & 1) !== 0, immediate: (bits & 2) !== 0 };
    }
    case 0x003c0050: {
      const deliveryTag = reader.longlong();
      const bits = reader.octet();
      return { name: 'basic.ack', deliveryTag, multiple: (bits & 1) !== 0 };
    }
    default:
      return readRareFields(id, reader);
  }
}

function readRareFields(id: number, reader: Reader): Method | undefined {
  switch (id) {
    case 0x000a000a: {
      const versionMajor = reader.octet();
      const versionMinor = reader.octet();
      const table = readTable(reader);
      const mechanisms = reader.longstr();
      const locales = reader.longstr();
      return { name: 'connection.start', versionMajor, versionMinor, serverProperties: table, mechanisms, locales };
    }
    case 0x000a000b: {
      const table = readTable(reader);
      const mechanism = checkUtf8(reader.shortstr());
      const response = reader.bytes();
      const locale = checkUtf8(reader.shortstr());
      return { name: 'connection.start-ok', clientProperties: table, mechanism, response, locale };
    }
    case 0x000a0014: {
      const challenge = reader.bytes();
      return { name: 'connection.secure', challenge };
    }
    case 0x000a0015: {
      const response = reader.bytes();
      return { name: 'connection.secure-ok', response };
    }
    case 0x000a001e: {
      const channelMax = reader.short();
      const frameMax = reader.long();
      const heartbeat = reader.short();
      return { name: 'connection.tune', channelMax, frameMax, heartbeat };
    }
    case 0x000a001f: {
      const channelMax = reader.short();
      const frameMax = reader.long();
      const heartbeat = reader.short();
      return { name: 'connection.tune-ok', channelMax, frameMax, heartbeat };
    }
    case 0x000a0028: {
      const virtualHost = checkUtf8(reader.shortstr());
      reader.shortstr();
      reader.octet();
      return { name: 'connection.open', virtualHost };
    }
    case 0x000a0029: {
      reader.shortstr();
      return { name: 'connection.open-ok' };
    }
    case 0x000a0032: {
      const replyCode = reader.short();
      const replyText = checkUtf8(reader.shortstr());
      const classId = reader.short();
      const methodId = reader.short();
      return { name: 'connection.close', replyCode, replyText, classId, methodId };
    }
    case 0x000a0033: {
      return { name: 'connection.close-ok' };
    }
    case 0x000a003c: {
      const reason = checkUtf8(reader.shortstr());
      return { name: 'connection.blocked', reason };
    }
    case 0x000a003d: {
      return { name: 'connection.unblocked' };
    }
    case 0x000a0046: {
      const newSecret = reader.bytes();
      const reason = checkUtf8(reader.shortstr());
      return { name: 'connection.update-secret', newSecret, reason };
    }
    case 0x000a0047: {
      return { name: 'connection.update-secret-ok' };
    }
    case 0x0014000a: {
      reader.shortstr();
      return { name: 'channel.open' };
    }
    case 0x0014000b: {
      reader.longstr();
      return { name: 'channel.open-ok' };
    }
    case 0x00140014: {
      const bits = reader.octet();
      return { name: 'channel.flow', active: (bits & 1) !== 0 };
    }
    case 0x00140015: {
      const bits = reader.octet();
      return { name: 'channel.flow-ok', active: (bits & 1) !== 0 };
    }
    case 0x00140028: {
      const replyCode = reader.short();
      const replyText = checkUtf8(reader.shortstr());
      const classId = reader.short();
      const methodId = reader.short();
      return { name: 'channel.close', replyCode, replyText, classId, methodId };
    }
    case 0x00140029: {
      return { name: 'channel.close-ok' };
    }
    case 0x001e000a: {
      const realm = checkUtf8(reader.shortstr());
      const bits = reader.octet();
      return { name: 'access.request', realm, exclusive: (bits & 1) !== 0, passive: (bits & 2) !== 0, active: (bits & 4) !== 0, write: (bits & 8) !== 0, read: (bits & 16) !== 0 };
    }
    case 0x001e000b: {
      const ticket = reader.short();
      return { name: 'access.request-ok', ticket };
    }
    case 0x0028000a: {
      reader.short();
      const exchange = checkUtf8(reader.shortstr());
      const type = checkUtf8(reader.shortstr());
      const bits = reader.octet();
      const table = readTable(reader);
      return { name: 'exchange.declare', exchange, type, passive: (bits & 1) !== 0, durable: (bits & 2) !== 0, autoDelete: (bits & 4) !== 0, internal: (bits & 8) !== 0, nowait: (bits & 16) !== 0, arguments: table };
    }
    case 0x0028000b: {
      return { name: 'exchange.declare-ok' };
    }
    case 0x00280014: {
      reader.short();
      const exchange = checkUtf8(reader.shortstr());
      const bits = reader.octet();
      return { name: 'exchange.delete', exchange, ifUnused: (bits & 1) !== 0, nowait: (bits & 2) !== 0 };
    }
    case 0x00280015: {
      return { name: 'exchange.delete-ok' };
    }
    case 0x0028001e: {
      reader.short();
      const destination = checkUtf8(reader.shortstr());
      const source = checkUtf8(reader.shortstr());
      const routingKey = checkUtf8(reader.shortstr());
      const bits = reader.octet();
      const table = readTable(reader);
      return { name: 'exchange.bind', destination, source, routingKey, nowait: (bits & 1) !== 0, arguments: table };
    }
    case 0x0028001f: {
      return { name: 'exchange.bind-ok' };
    }
    case 0x00280028: {
      reader.short();
      const destination = checkUtf8(reader.shortstr());
      const source = checkUtf8(reader.shortstr());
      const routingKey = checkUtf8(reader.shortstr());
      const bits = reader.octet();
      const table = readTable(reader);
      return { name: 'exchange.unbind', destination, source, routingKey, nowait: (bits & 1) !== 0, arguments: table };
    }
    case 0x00280033: {
      return { name: 'exchange.unbind-ok' };
    }
    case 0x0032000a: {
      reader.short();
      const queue = checkUtf8(reader.shortstr());
      const bits = reader.octet();
      const table = readTable(reader);
      return { name: 'queue.declare', queue, passive: (bits & 1) !== 0, durable: (bits & 2) !== 0, exclusive: (bits & 4) !== 0, autoDelete: (bits & 8) !== 0, nowait: (bits & 16) !== 0, arguments: table };
    }
    case 0x0032000b: {
      const queue = checkUtf8(reader.shortstr());
      const messageCount = reader.long();
      const consumerCount = reader.long();
      return { name: 'queue.declare-ok', queue, messageCount, consumerCount };
    }
    case 0x00320014: {
      reader.short();
      const queue = checkUtf8(reader.shortstr());
      const exchange = checkUtf8(reader.shortstr());
      const routingKey = checkUtf8(reader.shortstr());
      const bits = reader.octet();
      const table = readTable(reader);
      return { name: 'queue.bind', queue, exchange, routingKey, nowait: (bits & 1) !== 0, arguments: table };
    }
    case 0x00320015: {
      return { name: 'queue.bind-ok' };
    }
    case 0x0032001e: {
      reader.short();
      const queue = checkUtf8(reader.shortstr());
      const bits = reader.octet();
      return { name: 'queue.purge', queue, nowait: (bits & 1) !== 0 };
    }
    case 0x0032001f: {
      const messageCount = reader.long();
      return { name: 'queue.purge-ok', messageCount };
    }
    case 0x00320028: {
      reader.short();
      const queue = checkUtf8(reader.shortstr());
      const bits = reader.octet();
      return { name: 'queue.delete', queue, ifUnused: (bits & 1) !== 0, ifEmpty: (bits & 2) !== 0, nowait: (bits & 4) !== 0 };
    }
    case 0x00320029: {
      const messageCount = reader.long();
      return { name: 'queue.delete-ok', messageCount };
    }
    case 0x00320032: {
      reader.short();
      const queue = checkUtf8(reader.shortstr());
      const exchange = checkUtf8(reader.shortstr());
      const routingKey = checkUtf8(reader.shortstr());
      const table = readTable(reader);
      return { name: 'queue.unbind', queue, exchange, routingKey, arguments: table };
    }
    case 0x00320033: {
      return { name: 'queue.unbind-ok' };
    }
    case 0x003c000a: {
      const prefetchSize = reader.long();
      const prefetchCount = reader.short();
      const bits = reader.octet();
      return { name: 'basic.qos', prefetchSize, prefetchCount, global: (bits & 1) !== 0 };
    }
    case 0x003c000b: {
      return { name: 'basic.qos-ok' };
    }
    case 0x003c0014: {
      reader.short();
      const queue = checkUtf8(reader.shortstr());
      const consumerTag = checkUtf8(reader.shortstr());
      const bits = reader.octet();
      const table = readTable(reader);
      return { name: 'basic.consume', queue, consumerTag, noLocal: (bits & 1) !== 0, noAck: (bits & 2) !== 0, exclusive: (bits & 4) !== 0, nowait: (bits & 8) !== 0, arguments: table };
    }
    case 0x003c0015: {
      const consumerTag = checkUtf8(reader.shortstr());
      return { name: 'basic.consume-ok', consumerTag };
    }
    case 0x003c001e: {
      const consumerTag = checkUtf8(reader.shortstr());
      const bits = reader.octet();
      return { name: 'basic.cancel', consumerTag, nowait: (bits & 1) !== 0 };
    }
    case 0x003c001f: {
      const consumerTag = checkUtf8(reader.shortstr());
      return { name: 'basic.cancel-ok', consumerTag };
    }
    case 0x003c0032: {
      const replyCode = reader.short();
      const replyText = reader.shortstr();
      const exchange = reader.shortstr();
      const routingKey = reader.shortstr();
      return { name: 'basic.return', replyCode, replyText, exchange, routingKey };
    }
    case 0x003c003c: {
      const consumerTag = reader.shortstr();
      const deliveryTag = reader.longlong();
      const bits = reader.octet();
      const exchange = reader.shortstr();
      const routingKey = reader.shortstr();
      return { name: 'basic.deliver', consumerTag, deliveryTag, redelivered: (bits & 1) !== 0, exchange, routingKey };
    }
    case 0x003c0046: {
      reader.short();
      const queue = checkUtf8(reader.shortstr());
      const bits = reader.octet();
      return { name: 'basic.get', queue, noAck: (bits & 1) !== 0 };
    }
    case 0x003c0047: {
      const deliveryTag = reader.longlong();
      const bits = reader.octet();
      const exchange = reader.shortstr();
      const routingKey = reader.shortstr();
      const messageCount = reader.long();
      return { name: 'basic.get-ok', deliveryTag, redelivered: (bits & 1) !== 0, exchange, routingKey, messageCount };
    }
    case 0x003c0048: {
      reader.shortstr();
      return { name: 'basic.get-empty' };
    }
    case 0x003c005a: {
      const deliveryTag = reader.longlong();
      const bits = reader.octet();
      return { name: 'basic.reject', deliveryTag, requeue: (bits & 1) !== 0 };
    }
    case 0x003c0064: {
      const bits = reader.octet();
      return { name: 'basic.recover-async', requeue: (bits & 1) !== 0 };
    }
    case 0x003c006e: {
      const bits = reader.octet();
      return { name: 'basic.recover', requeue: (bits & 1) !== 0 };
    }
    case 0x003c006f: {
      return { name: 'basic.recover-ok' };
    }
    case 0x003c0078: {
      const deliveryTag = reader.longlong();
      const bits = reader.octet();
      return { name: 'basic.nack', deliveryTag, multiple: (bits & 1) !== 0, requeue: (bits & 2) !== 0 };
    }
    case 0x0055000a: {
      const bits = reader.octet();
      return { name: 'confirm.select', nowait: (bits & 1) !== 0 };
    }
    case 0x0055000b: {
      return { name: 'confirm.select-ok' };
    }
    case 0x005a000a: {
      return { name: 'tx.select' };
    }
    case 0x005a000b: {
      return { name: 'tx.select-ok' };
    }
    case 0x005a0014: {
      return { name: 'tx.commit' };
    }
    case 0x005a0015: {
      return { name: 'tx.commit-ok' };
    }
    case 0x005a001e: {
      return { name: 'tx.rollback' };
    }
    case 0x005a001f: {
      return { name: 'tx.rollback-ok' };
    }
    default:
      return undefined;
  }
}
