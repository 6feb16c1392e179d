// The least of an AMQP 1.0 client that can read a queue. It settles nothing, so the source takes every message back.
import type { Socket } from 'node:net';
import { composite, Fields, readDescriptor, type TypeName } from '../../message/amqp10/composite.ts';
import { addressOfQueue } from '../../message/amqp10/convert.ts';
import { Decoder } from '../../message/amqp10/decoder.ts';
import { amqp, mapOf, type Value } from '../../message/amqp10/value.ts';
import { Writer } from '../../message/writer.ts';
import {
  AMQP_HEADER,
  EMPTY_FRAME,
  FRAME_HEADER_BYTES,
  FrameType,
  Role,
  SASL_HEADER,
  SenderSettles,
  writeFrame,
} from '../../protocols/amqp10/frames.ts';
import { dialerFor } from '../../protocols/amqp091/client/dial-uri.ts';
import type { AmqpUri } from '../../protocols/amqp091/client/uri.ts';
import { monotonicMs } from '../../runtime/real-time.ts';

const MAX_FRAME_BYTES = 128 * 1024;
const WINDOW_FRAMES = 2 ** 31 - 1;
const HEARTBEAT_MS = 500;
const STALL_MS = 60_000;
const OFFSET_FILTER = 'rabbitmq:stream-offset-spec';
/** Where a performative that ends something has its error. */
const ERROR_FIELDS: Partial<Record<TypeName, number>> = { detach: 2, end: 0, close: 0 };

interface Frame {
  readonly performative: Fields;
  readonly payload: Buffer;
}

export class Amqp10Reader {
  private readonly frames: AsyncGenerator<Frame>;
  private nextTransferId = 0;
  private deliveryCount = 0;
  private heartbeatDueMs = Infinity;

  private constructor(private readonly socket: Socket) {
    this.frames = framesOf(socket);
    socket.setTimeout(STALL_MS, () => socket.destroy(new Error(`nothing came for ${STALL_MS / 1000} s`)));
  }

  /** Calls `use` with a reader of the queue, and closes the connection afterwards. `offset` is for a stream. */
  static async using(
    uri: AmqpUri,
    place: { readonly queue: string; readonly offset?: number | undefined },
    use: (reader: Amqp10Reader) => Promise<void>,
  ): Promise<void> {
    const reader = new Amqp10Reader((await dialerFor(uri))());
    try {
      await reader.logIn(uri);
      await reader.attach(place.queue, place.offset);
      await use(reader);
      reader.send('close', []);
      await reader.expect('close');
    } finally {
      reader.socket.destroy();
    }
  }

  /** Yields the next `count` messages, encoded. With `drains` it yields fewer if the source has no more. */
  async *read(count: number, drains: boolean): AsyncGenerator<Buffer> {
    const end = (this.deliveryCount + count) >>> 0;
    const session = [this.nextTransferId, WINDOW_FRAMES, 0, WINDOW_FRAMES];
    this.send('flow', [...[...session, 0, this.deliveryCount, count].map(amqp.uint), null, amqp.boolean(drains)]);
    const parts: Buffer[] = [];
    while (this.deliveryCount !== end) {
      const { performative, payload } = await this.expect('transfer', 'flow');
      if (performative.name === 'flow') {
        if (performative.number(5) === end) this.deliveryCount = end;
        continue;
      }
      this.nextTransferId = (this.nextTransferId + 1) >>> 0;
      parts.push(payload);
      const hasMore = performative.boolean(5);
      if (hasMore) continue;
      this.deliveryCount = (this.deliveryCount + 1) >>> 0;
      yield Buffer.concat(parts.splice(0));
    }
  }

  private async logIn({ mechanisms, username = 'guest', password = 'guest', vhost }: AmqpUri): Promise<void> {
    const [mechanism, response] =
      mechanisms[0] === 'EXTERNAL' ? ['EXTERNAL', ''] : ['PLAIN', `\0${username}\0${password}`];
    this.socket.write(SASL_HEADER);
    await this.expect('sasl-mechanisms');
    this.send('sasl-init', [amqp.symbol(mechanism), amqp.binary(Buffer.from(response))], FrameType.sasl);
    if ((await this.expect('sasl-outcome')).performative.number(0) !== 0) throw new Error('the login was refused');
    this.socket.write(AMQP_HEADER);
    this.send('open', [amqp.string('leveret migrate'), amqp.string(`vhost:${vhost}`), amqp.uint(MAX_FRAME_BYTES)]);
    await this.expect('open');
    this.heartbeatDueMs = monotonicMs() + HEARTBEAT_MS;
    this.send('begin', [null, ...[0, WINDOW_FRAMES, WINDOW_FRAMES].map(amqp.uint)]);
    this.nextTransferId = (await this.expect('begin')).performative.number(1) ?? 0;
  }

  private async attach(queue: string, offset: number | undefined): Promise<void> {
    const start = (value: Value): Value => ({ type: 'described', descriptor: amqp.symbol(OFFSET_FILTER), value });
    const filter = offset === undefined ? null : mapOf('symbol', { [OFFSET_FILTER]: start(amqp.ulong(offset)) });
    const source = composite('source', [amqp.string(addressOfQueue(queue)), ...Array(6).fill(null), filter]);
    const link = [amqp.string('leveret-migrate'), amqp.uint(0), amqp.boolean(Role.receiver)];
    this.send('attach', [...link, amqp.ubyte(SenderSettles.never), null, source, composite('target')]);
    this.deliveryCount = (await this.expect('attach')).performative.number(9) ?? 0;
  }

  private send(name: TypeName, fields: Value[], type: number = FrameType.amqp): void {
    const writer = new Writer();
    writeFrame(writer, 0, composite(name, fields), type);
    this.socket.write(writer.take());
  }

  /** Passes over other frames, unless they end the link. */
  private async expect(...names: TypeName[]): Promise<Frame> {
    for (;;) {
      const { done, value: frame } = await this.frames.next();
      if (done) throw new Error('the connection was closed');
      if (monotonicMs() >= this.heartbeatDueMs && !names.includes('close')) {
        this.socket.write(EMPTY_FRAME);
        this.heartbeatDueMs = monotonicMs() + HEARTBEAT_MS;
      }
      const { name } = frame.performative;
      if (name && names.includes(name)) return frame;
      const errorField = name && ERROR_FIELDS[name];
      if (errorField === undefined) continue;
      const [reason] = frame.performative.composite(errorField)?.text(1)?.split('\n') ?? [];
      throw new Error(reason ?? `the source sent '${name}'`);
    }
  }
}

/** Leaves out protocol headers and heartbeats. */
async function* framesOf(socket: Socket): AsyncGenerator<Frame> {
  let unread: Buffer = Buffer.alloc(0);
  for await (const chunk of socket) {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= FRAME_HEADER_BYTES) {
      const isHeader = unread.toString('latin1', 0, 4) === 'AMQP';
      const size = isHeader ? AMQP_HEADER.length : unread.readUInt32BE(0);
      if (size < FRAME_HEADER_BYTES || size > MAX_FRAME_BYTES) throw new Error('the answer is not AMQP 1.0');
      if (unread.length < size) break;
      const frame = unread.subarray(0, size);
      unread = unread.subarray(size);
      if (size === FRAME_HEADER_BYTES) continue;
      const decoder = new Decoder(frame, 4 * frame.readUInt8(4));
      const performative = new Fields(readDescriptor(decoder), decoder.value());
      yield { performative, payload: frame.subarray(decoder.offset) };
    }
  }
}
