// A loopback proxy that records which methods clients send through it.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { FrameParser, PROTOCOL_HEADER, readMethod } from '../../src/protocols/amqp091/codec/frame-parser.ts';
import { FrameType, type MethodName } from '../../src/protocols/amqp091/codec/generated/protocol.ts';

export interface RecordingProxy {
  url: string;
  sent: ReadonlySet<MethodName>;
  close(): void;
}

export async function startRecordingProxy(brokerUrl: string): Promise<RecordingProxy> {
  const url = new URL(brokerUrl);
  const broker = { host: url.hostname.replace(/^\[|\]$/g, ''), port: Number(url.port || 5672), noDelay: true };
  const sent = new Set<MethodName>();

  const server = createServer({ noDelay: true }, (client) => {
    const parser = new FrameParser(2 ** 24, (type, _channel, payload) => {
      if (type === FrameType.method) sent.add(readMethod(payload).name);
    });
    let headerBytesLeft = PROTOCOL_HEADER.length;
    client.on('data', (chunk) => {
      parser.push(chunk.subarray(headerBytesLeft));
      headerBytesLeft = Math.max(0, headerBytesLeft - chunk.length);
    });
    pipeline(client, connect(broker), client, () => {}); // The test itself reports a broken connection.
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  url.host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url: url.href, sent, close: () => server.close() };
}
