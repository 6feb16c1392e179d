// What a handshake settled, as text that a cluster carries to another node.
import type { HandedOffClient } from '../../core/session/handoff.ts';
import { Reader } from '../../message/reader.ts';
import { readTable, writeTable } from '../../message/table.ts';
import { Writer } from '../../message/writer.ts';
import type { HandshakeResult } from './handshake.ts';

export const PROTOCOL = 'amqp091';

export function handoffStateOf({ mechanism, tuning, clientProperties }: HandshakeResult): string {
  const writer = new Writer();
  writeTable(writer, clientProperties);
  return JSON.stringify({ mechanism, tuning, properties: writer.take().toString('base64') });
}

export function handshakeOf({ user, vhost, state }: HandedOffClient): HandshakeResult {
  const { mechanism, tuning, properties } = JSON.parse(state);
  return { user, vhost, mechanism, tuning, clientProperties: readTable(new Reader(Buffer.from(properties, 'base64'))) };
}
