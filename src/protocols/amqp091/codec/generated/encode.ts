// Generated from spec/amqp.json by `npm run generate`. Do not edit.
import { writeTable } from '../../../../message/table.ts';
import type { Writer } from '../../../../message/writer.ts';
import type { Method } from './protocol.ts';

export function writeMethod(writer: Writer, method: Method): void {
  switch (method.name) {
    case 'basic.deliver':
      writer.long(0x003c003c);
      writer.shortstr(method.consumerTag);
      writer.longlong(method.deliveryTag);
      writer.octet((method.redelivered ? 1 : 0));
      writer.shortstr(method.exchange);
      writer.shortstr(method.routingKey);
      return;
    default:
      writeRareMethod(writer, method);
  }
}

function writeRareMethod(writer: Writer, method: Method): void {
  switch (method.name) {
    case 'connection.start':
      writer.long(0x000a000a);
      writer.octet(method.versionMajor);
      writer.octet(method.versionMinor);
      writeTable(writer, method.serverProperties);
      writer.longstr(method.mechanisms);
      writer.longstr(method.locales);
      return;
    case 'connection.start-ok':
      writer.long(0x000a000b);
      writeTable(writer, method.clientProperties);
      writer.shortstr(method.mechanism);
      writer.bytes(method.response);
      writer.shortstr(method.locale);
      return;
    case 'connection.secure':
      writer.long(0x000a0014);
      writer.bytes(method.challenge);
      return;
    case 'connection.secure-ok':
      writer.long(0x000a0015);
      writer.bytes(method.response);
      return;
    case 'connection.tune':
      writer.long(0x000a001e);
      writer.short(method.channelMax);
      writer.long(method.frameMax);
      writer.short(method.heartbeat);
      return;
    case 'connection.tune-ok':
      writer.long(0x000a001f);
      writer.short(method.channelMax);
      writer.long(method.frameMax);
      writer.short(method.heartbeat);
      return;
    case 'connection.open':
      writer.long(0x000a0028);
      writer.shortstr(method.virtualHost);
      writer.shortstr('');
      writer.octet(0);
      return;
    case 'connection.open-ok':
      writer.long(0x000a0029);
      writer.shortstr('');
      return;
    case 'connection.close':
      writer.long(0x000a0032);
      writer.short(method.replyCode);
      writer.shortstr(method.replyText);
      writer.short(method.classId);
      writer.short(method.methodId);
      return;
    case 'connection.close-ok':
      writer.long(0x000a0033);
      return;
    case 'connection.blocked':
      writer.long(0x000a003c);
      writer.shortstr(method.reason);
      return;
    case 'connection.unblocked':
      writer.long(0x000a003d);
      return;
    case 'connection.update-secret':
      writer.long(0x000a0046);
      writer.bytes(method.newSecret);
      writer.shortstr(method.reason);
      return;
    case 'connection.update-secret-ok':
      writer.long(0x000a0047);
      return;
    case 'channel.open':
      writer.long(0x0014000a);
      writer.shortstr('');
      return;
    case 'channel.open-ok':
      writer.long(0x0014000b);
      writer.longstr('');
      return;
    case 'channel.flow':
      writer.long(0x00140014);
      writer.octet((method.active ? 1 : 0));
      return;
    case 'channel.flow-ok':
      writer.long(0x00140015);
      writer.octet((method.active ? 1 : 0));
      return;
    case 'channel.close':
      writer.long(0x00140028);
      writer.short(method.replyCode);
      writer.shortstr(method.replyText);
      writer.short(method.classId);
      writer.short(method.methodId);
      return;
    case 'channel.close-ok':
      writer.long(0x00140029);
      return;
    case 'access.request':
      writer.long(0x001e000a);
      writer.shortstr(method.realm);
      writer.octet((method.exclusive ? 1 : 0) | (method.passive ? 2 : 0) | (method.active ? 4 : 0) | (method.write ? 8 : 0) | (method.read ? 16 : 0));
      return;
    case 'access.request-ok':
      writer.long(0x001e000b);
      writer.short(method.ticket);
      return;
    case 'exchange.declare':
      writer.long(0x0028000a);
      writer.short(0);
      writer.shortstr(method.exchange);
      writer.shortstr(method.type);
      writer.octet((method.passive ? 1 : 0) | (method.durable ? 2 : 0) | (method.autoDelete ? 4 : 0) | (method.internal ? 8 : 0) | (method.nowait ? 16 : 0));
      writeTable(writer, method.arguments);
      return;
    case 'exchange.declare-ok':
      writer.long(0x0028000b);
      return;
    case 'exchange.delete':
      writer.long(0x00280014);
      writer.short(0);
      writer.shortstr(method.exchange);
      writer.octet((method.ifUnused ? 1 : 0) | (method.nowait ? 2 : 0));
      return;
    case 'exchange.delete-ok':
      writer.long(0x00280015);
      return;
    case 'exchange.bind':
      writer.long(0x0028001e);
      writer.short(0);
      writer.shortstr(method.destination);
      writer.shortstr(method.source);
      writer.shortstr(method.routingKey);
      writer.octet((method.nowait ? 1 : 0));
      writeTable(writer, method.arguments);
      return;
    case 'exchange.bind-ok':
      writer.long(0x0028001f);
      return;
    case 'exchange.unbind':
      writer.long(0x00280028);
      writer.short(0);
      writer.shortstr(method.destination);
      writer.shortstr(method.source);
      writer.shortstr(method.routingKey);
      writer.octet((method.nowait ? 1 : 0));
      writeTable(writer, method.arguments);
      return;
    case 'exchange.unbind-ok':
      writer.long(0x00280033);
      return;
    case 'queue.declare':
      writer.long(0x0032000a);
      writer.short(0);
      writer.shortstr(method.queue);
      writer.octet((method.passive ? 1 : 0) | (method.durable ? 2 : 0) | (method.exclusive ? 4 : 0) | (method.autoDelete ? 8 : 0) | (method.nowait ? 16 : 0));
      writeTable(writer, method.arguments);
      return;
    case 'queue.declare-ok':
      writer.long(0x0032000b);
      writer.shortstr(method.queue);
      writer.long(method.messageCount);
      writer.long(method.consumerCount);
      return;
    case 'queue.bind':
      writer.long(0x00320014);
      writer.short(0);
      writer.shortstr(method.queue);
      writer.shortstr(method.exchange);
      writer.shortstr(method.routingKey);
      writer.octet((method.nowait ? 1 : 0));
      writeTable(writer, method.arguments);
      return;
    case 'queue.bind-ok':
      writer.long(0x00320015);
      return;
    case 'queue.purge':
      writer.long(0x0032001e);
      writer.short(0);
      writer.shortstr(method.queue);
      writer.octet((method.nowait ? 1 : 0));
      return;
    case 'queue.purge-ok':
      writer.long(0x0032001f);
      writer.long(method.messageCount);
      return;
    case 'queue.delete':
      writer.long(0x00320028);
      writer.short(0);
      writer.shortstr(method.queue);
      writer.octet((method.ifUnused ? 1 : 0) | (method.ifEmpty ? 2 : 0) | (method.nowait ? 4 : 0));
      return;
    case 'queue.delete-ok':
      writer.long(0x00320029);
      writer.long(method.messageCount);
      return;
    case 'queue.unbind':
      writer.long(0x00320032);
      writer.short(0);
      writer.shortstr(method.queue);
      writer.shortstr(method.exchange);
      writer.shortstr(method.routingKey);
      writeTable(writer, method.arguments);
      return;
    case 'queue.unbind-ok':
      writer.long(0x00320033);
      return;
    case 'basic.qos':
      writer.long(0x003c000a);
      writer.long(method.prefetchSize);
      writer.short(method.prefetchCount);
      writer.octet((method.global ? 1 : 0));
      return;
    case 'basic.qos-ok':
      writer.long(0x003c000b);
      return;
    case 'basic.consume':
      writer.long(0x003c0014);
      writer.short(0);
      writer.shortstr(method.queue);
      writer.shortstr(method.consumerTag);
      writer.octet((method.noLocal ? 1 : 0) | (method.noAck ? 2 : 0) | (method.exclusive ? 4 : 0) | (method.nowait ? 8 : 0));
      writeTable(writer, method.arguments);
      return;
    case 'basic.consume-ok':
      writer.long(0x003c0015);
      writer.shortstr(method.consumerTag);
      return;
    case 'basic.cancel':
      writer.long(0x003c001e);
      writer.shortstr(method.consumerTag);
      writer.octet((method.nowait ? 1 : 0));
      return;
    case 'basic.cancel-ok':
      writer.long(0x003c001f);
      writer.shortstr(method.consumerTag);
      return;
    case 'basic.publish':
      writer.long(0x003c0028);
      writer.short(0);
      writer.shortstr(method.exchange);
      writer.shortstr(method.routingKey);
      writer.octet((method.mandatory ? 1 : 0) | (method.immediate ? 2 : 0));
      return;
    case 'basic.return':
      writer.long(0x003c0032);
      writer.short(method.replyCode);
      writer.shortstr(method.replyText);
      writer.shortstr(method.exchange);
      writer.shortstr(method.routingKey);
      return;
    case 'basic.get':
      writer.long(0x003c0046);
      writer.short(0);
      writer.shortstr(method.queue);
      writer.octet((method.noAck ? 1 : 0));
      return;
    case 'basic.get-ok':
      writer.long(0x003c0047);
      writer.longlong(method.deliveryTag);
      writer.octet((method.redelivered ? 1 : 0));
      writer.shortstr(method.exchange);
      writer.shortstr(method.routingKey);
      writer.long(method.messageCount);
      return;
    case 'basic.get-empty':
      writer.long(0x003c0048);
      writer.shortstr('');
      return;
    case 'basic.ack':
      writer.long(0x003c0050);
      writer.longlong(method.deliveryTag);
      writer.octet((method.multiple ? 1 : 0));
      return;
    case 'basic.reject':
      writer.long(0x003c005a);
      writer.longlong(method.deliveryTag);
      writer.octet((method.requeue ? 1 : 0));
      return;
    case 'basic.recover-async':
      writer.long(0x003c0064);
      writer.octet((method.requeue ? 1 : 0));
      return;
    case 'basic.recover':
      writer.long(0x003c006e);
      writer.octet((method.requeue ? 1 : 0));
      return;
    case 'basic.recover-ok':
      writer.long(0x003c006f);
      return;
    case 'basic.nack':
      writer.long(0x003c0078);
      writer.longlong(method.deliveryTag);
      writer.octet((method.multiple ? 1 : 0) | (method.requeue ? 2 : 0));
      return;
    case 'confirm.select':
      writer.long(0x0055000a);
      writer.octet((method.nowait ? 1 : 0));
      return;
    case 'confirm.select-ok':
      writer.long(0x0055000b);
      return;
    case 'tx.select':
      writer.long(0x005a000a);
      return;
    case 'tx.select-ok':
      writer.long(0x005a000b);
      return;
    case 'tx.commit':
      writer.long(0x005a0014);
      return;
    case 'tx.commit-ok':
      writer.long(0x005a0015);
      return;
    case 'tx.rollback':
      writer.long(0x005a001e);
      return;
    case 'tx.rollback-ok':
      writer.long(0x005a001f);
      return;
  }
}
