import { method } from '../../compat/wire-client.ts';
import { FrameParser, PROTOCOL_HEADER, readMethod } from '../../src/protocols/amqp091/codec/frame-parser.ts';
import { FrameWriter } from '../../src/protocols/amqp091/codec/frame-writer.ts';

/** All that a client that waits for no answer would send, up to its first channel. */
export function hastyLogin(user: string, password: string): Buffer {
  const frames = new FrameWriter(4096);
  frames.method(
    0,
    method('connection.start-ok', { mechanism: 'PLAIN', response: Buffer.from(`\0${user}\0${password}`) }),
  );
  frames.method(0, method('connection.tune-ok', { channelMax: 9, frameMax: 4096 }));
  frames.method(0, method('connection.open', { virtualHost: '/' }));
  for (const channel of [1, 2]) frames.method(channel, method('channel.open'));
  return Buffer.concat([PROTOCOL_HEADER, ...frames.take()]);
}

export function answersOn(socket: NodeJS.ReadableStream): string[] {
  const names: string[] = [];
  const parser = new FrameParser(8192, (_type, _channel, payload) => names.push(readMethod(payload).name));
  socket.on('data', (chunk) => parser.push(chunk));
  return names;
}
