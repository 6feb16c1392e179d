// The workloads of AMQP 1.0. The client patches and writes bytes that it has made beforehand.
import { once } from 'node:events';
import { connect } from 'node:net';
import { connectRhea } from '../../compat/protocols/amqp10/client.ts';
import {
  BEGIN,
  FrameReader,
  frame,
  make,
  message,
  openFrames,
  receiverFrame,
  saslFrames,
  senderFrame,
} from '../../compat/protocols/amqp10/wire.ts';
import type { Fields } from '../../src/message/amqp10/composite.ts';
import { amqp } from '../../src/message/amqp10/value.ts';
import type { ProtocolLoad, Subject, Workload } from './loads.ts';
import { rateOf } from './rate.ts';

/** The most messages that are sent and not yet received, so that no backlog builds up. */
const WINDOW = 2000;
const CREDIT = 1000;
/** A delivery id that takes four bytes, and is found in the frame by them. */
const PLACEHOLDER = 0x7a7b7c7d;

interface Shape {
  readonly bodyBytes: number;
  readonly type?: 'quorum' | 'stream';
  /** Durable, accepted by the broker, and accepted by the receiver. */
  readonly isSafe?: boolean;
}

async function open({ host, ports }: Subject, attach: Buffer, onFrame: (frame: Fields) => void, afterRead: () => void) {
  const socket = connect({ host, port: ports.amqp, noDelay: true }).on('error', () => {});
  const reader = new FrameReader();
  socket.on('data', (chunk) => {
    for (const { performative } of reader.push(chunk)) if (performative) onFrame(performative);
    afterRead();
  });
  socket.write(Buffer.concat([...saslFrames(), ...openFrames(), frame('begin', BEGIN), attach]));
  await once(socket, 'data');
  return socket;
}

async function measure(subject: Subject, seconds: number, { bodyBytes, type, isSafe = false }: Shape) {
  const address = '/queues/bench';
  const admin = await connectRhea(subject.ports.amqp);
  await admin.request('PUT', address, { arguments: { 'x-queue-type': type ?? 'classic' } });
  const payload = message({
    header: { durable: isSafe },
    properties: { 'message-id': 'id' },
    data: [Buffer.alloc(bodyBytes)],
  });
  const transfer = frame(
    'transfer',
    { handle: 0, 'delivery-id': PLACEHOLDER, 'delivery-tag': Buffer.of(0), 'message-format': 0, settled: !isSafe },
    payload,
  );
  const idAt = transfer.indexOf(Buffer.from(PLACEHOLDER.toString(16), 'hex'));
  const mode = { 'snd-settle-mode': amqp.ubyte(isSafe ? 0 : 1) };
  const counts = { sent: 0, accepted: 0, received: 0, answered: 0, creditEnd: 0, windowEnd: 0, isAttached: false };
  const sockets: Partial<Record<'sender' | 'receiver', Awaited<ReturnType<typeof open>>>> = {};

  const send = (): void => {
    const count = Math.min(counts.creditEnd, counts.windowEnd, counts.received + WINDOW) - counts.sent;
    if (count <= 0 || !sockets.sender) return;
    const batch = Buffer.alloc(count * transfer.length, transfer);
    for (let index = 0; index < count; index++) batch.writeUInt32BE(counts.sent++, index * transfer.length + idAt);
    sockets.sender.write(batch);
  };
  const onSenderFrame = (fields: Fields): void => {
    const numberAt = (index: number): number => fields.number(index) ?? 0;
    if (fields.name === 'disposition') counts.accepted += (fields.number(2) ?? numberAt(1)) - numberAt(1) + 1;
    if (fields.name !== 'flow') return;
    counts.windowEnd = numberAt(0) + numberAt(1);
    if (fields.at(4)) counts.creditEnd = numberAt(5) + numberAt(6);
  };
  const answer = (): void => {
    const { received, answered } = counts;
    if (!counts.isAttached || (received > 0 && received - answered < CREDIT / 4)) return;
    const accept = frame('disposition', {
      role: true,
      first: answered,
      last: received - 1,
      settled: true,
      state: make('accepted'),
    });
    const flow = frame('flow', {
      ...BEGIN,
      'next-incoming-id': received,
      handle: 0,
      'delivery-count': received,
      'link-credit': CREDIT,
    });
    sockets.receiver?.write(isSafe && received > 0 ? Buffer.concat([accept, flow]) : flow);
    counts.answered = received;
    send();
  };
  const onReceiverFrame = ({ name }: Fields): void => {
    if (name === 'transfer') counts.received++;
    else if (name === 'attach') counts.isAttached = true;
  };

  sockets.receiver = await open(subject, receiverFrame(0, address, mode), onReceiverFrame, answer);
  while (!counts.isAttached) await once(sockets.receiver, 'data');
  answer();
  sockets.sender = await open(subject, senderFrame(0, address, mode), onSenderFrame, send);
  send();
  const rate = await rateOf(() => (isSafe ? Math.min(counts.accepted, counts.received) : counts.received), seconds);
  for (const socket of Object.values(sockets)) socket.destroy();
  await admin.request('DELETE', address);
  await admin.close();
  return rate;
}

const workload = (name: string, shape: Shape): Workload => ({
  name,
  unit: 'messages/s',
  run: (subject, seconds) => measure(subject, seconds, shape),
});

export const amqp10Load: ProtocolLoad = {
  plugins: [],
  flags: [],
  workloads: [
    workload('16 B, settled', { bodyBytes: 16 }),
    workload('1 KiB, settled', { bodyBytes: 1024 }),
    workload('1 KiB, durable and accepted, classic', { bodyBytes: 1024, isSafe: true }),
    workload('1 KiB, durable and accepted, quorum', { bodyBytes: 1024, isSafe: true, type: 'quorum' }),
    workload('1 KiB, durable and accepted, stream', { bodyBytes: 1024, isSafe: true, type: 'stream' }),
  ],
};
