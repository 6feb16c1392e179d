import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { Writer } from '../../../src/message/writer.ts';
import { FRAME_END, FrameParser } from '../../../src/protocols/amqp091/codec/frame-parser.ts';
import { FrameType, METHOD_IDS } from '../../../src/protocols/amqp091/codec/generated/protocol.ts';

/** Given the frames of a delivery and its number, returns what the consumer gets in its place. */
export type Tamper = (delivery: Buffer, number: number) => Buffer[];

/** Makes a broker look faulty, for bodies of one frame. Returns the URL to use in its place. */
export async function tamperingProxy(brokerUrl: string, tamper: Tamper): Promise<string> {
  const url = new URL(brokerUrl);
  const upstream = { host: url.hostname, port: Number(url.port), noDelay: true };
  let deliveries = 0;
  const server = createServer({ noDelay: true }, (client) => {
    const broker = connect(upstream);
    const frames = new Writer();
    const parser = new FrameParser(2 ** 20, (type, channel, { buffer, offset, end }) => {
      frames.octet(type);
      frames.short(channel);
      frames.bytes(buffer.subarray(offset, end));
      frames.octet(FRAME_END);
      if (type === FrameType.body) client.write(Buffer.concat(tamper(frames.take(), deliveries++)));
      else if (type === FrameType.method && buffer.readUInt32BE(offset) !== METHOD_IDS['basic.deliver']) {
        client.write(frames.take());
      }
    });
    client.on('error', () => {}).on('close', () => broker.destroy());
    broker.on('error', () => {}).on('close', () => client.end());
    client.pipe(broker).on('data', (chunk) => parser.push(chunk));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  url.host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return url.href;
}
