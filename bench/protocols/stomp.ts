// STOMP's workloads. The client writes bytes that it has made beforehand, and counts frames by their NULs.
import { StompClient } from '../../compat/protocols/stomp/client.ts';
import { frameOf, type Headers } from '../../compat/protocols/stomp/wire.ts';
import type { ProtocolLoad, Subject, Workload } from './loads.ts';
import { rateOf } from './rate.ts';

const BATCH = 100;
/** The most messages that are sent and not yet received, so that no backlog builds up. */
const WINDOW = 2000;
const ACK_HEADER = '\nack:';

interface Shape {
  readonly bodyBytes: number;
  readonly destination: string;
  /** Persistent, with a receipt for each message, and acknowledged by the consumer. */
  readonly isSafe?: boolean;
  readonly subscribers?: number;
}

function countFrames(chunk: Buffer): number {
  let count = 0;
  for (let at = chunk.indexOf(0); at >= 0; at = chunk.indexOf(0, at + 1)) count++;
  return count;
}

async function open({ ports }: Subject, onData: (chunk: Buffer, client: StompClient) => void, subscription?: Headers) {
  const client = await StompClient.dial(ports.stomp).connect();
  if (subscription) await client.call('SUBSCRIBE', subscription);
  client.socket.removeAllListeners('data').on('data', (chunk) => onData(chunk, client));
  return client;
}

/** Acknowledges all that has arrived, up to the last whole `ack` header of a read. */
function acknowledge(chunk: Buffer, client: StompClient): void {
  const start = chunk.lastIndexOf(ACK_HEADER, chunk.lastIndexOf(0)) + ACK_HEADER.length;
  const end = chunk.indexOf('\n', start);
  if (start >= ACK_HEADER.length && end > 0) client.write('ACK', { id: chunk.toString('latin1', start, end) });
}

async function measure(subject: Subject, seconds: number, { bodyBytes, destination, isSafe, subscribers = 1 }: Shape) {
  const frame = frameOf(
    'SEND',
    { destination, ...(isSafe && { persistent: true, receipt: 'r' }) },
    'x'.repeat(bodyBytes),
  );
  const batch = Buffer.concat(Array.from({ length: BATCH }, () => frame));
  let [sent, receipts, received] = [0, 0, 0];
  const done = (): number => Math.min(received / subscribers, isSafe ? receipts : Infinity);
  const sendMore = (): void => {
    for (; sent - done() <= WINDOW - BATCH; sent += BATCH) sender.socket.write(batch);
  };
  const onMessages = (chunk: Buffer, client: StompClient): void => {
    received += countFrames(chunk);
    if (isSafe) acknowledge(chunk, client);
    sendMore();
  };
  const subscription = { destination, id: 1, ...(isSafe && { ack: 'client', 'prefetch-count': 1000 }) };
  const sender = await open(subject, (chunk) => {
    receipts += countFrames(chunk);
    sendMore();
  });
  const readers = await Promise.all(Array.from({ length: subscribers }, () => open(subject, onMessages, subscription)));
  sendMore();
  const rate = await rateOf(() => done() * subscribers, seconds);
  const clients = [sender, ...readers];
  if (clients.some(({ socket }) => socket.destroyed)) throw new Error('The broker has closed a connection');
  for (const { socket } of clients) socket.destroy();
  return rate;
}

const workload = (name: string, shape: Shape): Workload => ({
  name,
  unit: 'deliveries/s',
  run: (subject, seconds) => measure(subject, seconds, shape),
});

export const stompLoad: ProtocolLoad = {
  plugins: ['rabbitmq_stomp'],
  flags: ['--stomp-port', '0'],
  workloads: [
    workload('A queue, 100 bytes', { destination: '/queue/plain', bodyBytes: 100 }),
    workload('Persistent, receipts and acks, 1 KiB', { destination: '/queue/safe', bodyBytes: 1024, isSafe: true }),
    workload('A topic with 10 subscribers, 100 bytes', { destination: '/topic/news', bodyBytes: 100, subscribers: 10 }),
  ],
};
