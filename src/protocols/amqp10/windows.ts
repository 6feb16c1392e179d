import Denque from 'denque';
import type { InputFlow } from '../../core/session/input-flow.ts';
import { composite, type Fields } from '../../message/amqp10/composite.ts';
import { amqp, type Value } from '../../message/amqp10/value.ts';
import type { SocketOutbox } from '../shared/outbox.ts';
import { sessionError } from './errors.ts';
import { TRANSFER_OVERHEAD_BYTES, type TransferFields, writeTransfer } from './frames.ts';

/** How many transfers a client may send ahead. It starts with RabbitMQ's window, and a busy one gets a wider one. */
const INCOMING_WINDOW = { first: 400, later: 8192 };
/** What may wait for a client's window. */
const MAX_HELD = { count: 1024, bytes: 1024 * 1024 };
const NO_LIMIT = 2 ** 32 - 1;

/** The connection, as far as a session writes to it. */
export interface FrameOutput {
  readonly output: SocketOutbox;
  readonly handshake: { readonly frameMax: number };
  send(channel: number, performative: Value): void;
}

/** A link's part of a flow. */
export interface LinkState {
  readonly handle: number;
  readonly deliveryCount: number;
  readonly credit: number;
  readonly available?: number;
  readonly drain?: boolean;
}

/** A message that has not been sent whole. */
interface Delivery {
  readonly link: TransferFields;
  readonly id: number;
  readonly parts: Buffer[];
  /** How far it has been sent: the part at hand, the place in that part, and the bytes that are left in all. */
  index: number;
  offset: number;
  leftBytes: number;
  /** The latest state of each link whose flow must follow this message. */
  flows: Map<number, LinkState> | undefined;
}

/** A session's flow control, which counts the frames of transfers in each direction. All counts wrap at 2^32. */
export class Windows {
  private nextIncomingId: number;
  /** Below 0 only during an alarm, for transfers that were already under way. */
  private incomingWindow: number;
  private width = INCOMING_WINDOW.first;
  private nextOutgoingId = 0;
  private remoteWindow: number;
  private heldBytes = 0;
  private readonly held = new Denque<Delivery>();

  constructor(
    private readonly connection: FrameOutput,
    private readonly channel: number,
    private readonly flow: InputFlow,
    begin: Fields,
  ) {
    this.nextIncomingId = begin.required(begin.number(1), 'next-outgoing-id');
    this.remoteWindow = begin.required(begin.number(2), 'incoming-window');
    this.incomingWindow = flow.isBlocked ? -this.width : this.width;
  }

  /** Whether a further delivery could start. */
  get hasRoom(): boolean {
    return this.remoteWindow > 0 && this.held.isEmpty();
  }

  /** For replies, which have no queue to wait in. */
  get mayHoldMore(): boolean {
    return this.held.length < MAX_HELD.count && this.heldBytes < MAX_HELD.bytes;
  }

  /** The fields that `begin` and `flow` share. */
  get fields(): Value[] {
    return [this.nextOutgoingId, Math.max(0, this.incomingWindow), NO_LIMIT].map(amqp.uint);
  }

  checkIncomingWindow(): void {
    if (this.incomingWindow > -this.width) return;
    throw sessionError('session:window-violation', 'the incoming window is closed while a resource alarm lasts');
  }

  noteTransfer(): void {
    this.nextIncomingId = (this.nextIncomingId + 1) >>> 0;
    this.incomingWindow--;
    if (this.incomingWindow > this.width / 2 || this.flow.isBlocked) return;
    this.width = INCOMING_WINDOW.later;
    this.announce();
  }

  onFlow(flow: Fields): void {
    const expectedId = flow.number(0) ?? 0;
    const underWay = (this.nextOutgoingId - expectedId) | 0;
    if (underWay < 0) {
      const description = `next-incoming-id from FLOW (${expectedId}) leads next-outgoing-id (${this.nextOutgoingId})`;
      throw sessionError('session:window-violation', description);
    }
    this.remoteWindow = Math.max(0, flow.required(flow.number(1), 'incoming-window') - underWay);
    this.sendHeld();
  }

  /** Opens the incoming window fully, or closes it while a resource alarm blocks the client. */
  announce(): void {
    this.incomingWindow = this.flow.isBlocked ? Math.min(0, this.incomingWindow) : this.width;
    this.sendFlow();
  }

  sendFlow(link?: LinkState): void {
    const [nextOutgoingId = null, incomingWindow = null, outgoingWindow = null] = this.fields;
    const fields = [amqp.uint(this.nextIncomingId), incomingWindow, nextOutgoingId, outgoingWindow];
    if (link) fields.push(...[link.handle, link.deliveryCount, link.credit, link.available].map(amqp.uint));
    if (link?.drain) fields.push(amqp.boolean(true));
    this.connection.send(this.channel, composite('flow', fields));
  }

  /** For a flow whose delivery count includes messages that may still be held. */
  sendFlowInOrder(link: LinkState): void {
    const last = this.held.peekBack();
    if (last) last.flows = (last.flows ?? new Map()).set(link.handle, link);
    else this.sendFlow(link);
  }

  /** Sends as much of a message as the client's window allows, and holds the rest. */
  send(link: TransferFields, id: number, parts: Buffer[], bytes: number): void {
    const delivery = { link, id, parts, index: 0, offset: 0, leftBytes: bytes, flows: undefined };
    this.heldBytes += bytes;
    if (!this.held.isEmpty() || !this.sendFrames(delivery)) this.held.push(delivery);
  }

  /** Drops what is held for a link that has been detached. */
  forget(handle: number): void {
    for (const delivery of this.held.toArray()) {
      delivery.flows?.delete(handle);
      if (delivery.link.handle !== handle) continue;
      this.heldBytes -= delivery.leftBytes;
      delivery.leftBytes = 0;
    }
    this.sendHeld();
  }

  private sendHeld(): void {
    for (let first = this.held.peekFront(); first && this.sendFrames(first); first = this.held.peekFront()) {
      this.held.shift();
      for (const link of first.flows?.values() ?? []) this.sendFlow(link);
    }
  }

  /** Returns whether the whole message has been sent. */
  private sendFrames(delivery: Delivery): boolean {
    const { output, handshake } = this.connection;
    while (delivery.leftBytes > 0 && this.remoteWindow > 0) {
      let bytes = Math.min(delivery.leftBytes, handshake.frameMax - TRANSFER_OVERHEAD_BYTES);
      delivery.leftBytes -= bytes;
      this.heldBytes -= bytes;
      writeTransfer(output.frames.writer, this.channel, delivery.link, delivery.id, bytes, delivery.leftBytes > 0);
      while (bytes > 0) {
        const part = delivery.parts[delivery.index] as Buffer;
        const end = Math.min(part.length, delivery.offset + bytes);
        output.frames.append(part, delivery.offset, end);
        bytes -= end - delivery.offset;
        delivery.offset = end < part.length ? end : 0;
        if (end === part.length) delivery.index++;
      }
      this.remoteWindow--;
      this.nextOutgoingId = (this.nextOutgoingId + 1) >>> 0;
      output.schedule();
    }
    return delivery.leftBytes === 0;
  }
}
