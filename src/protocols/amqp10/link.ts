// What links, their session and its connection know of each other.

import type { Broker } from '../../core/broker/broker.ts';
import type { Pending } from '../../core/queue/delivery-loop.ts';
import type { Channel } from '../../core/session/channel.ts';
import type { Session } from '../../core/session/session.ts';
import { composite, type Fields } from '../../message/amqp10/composite.ts';
import type { Decoder } from '../../message/amqp10/decoder.ts';
import { encodeValue } from '../../message/amqp10/encoder.ts';
import { amqp, lookUp, type Value } from '../../message/amqp10/value.ts';
import type { ConnectionLog } from '../shared/connection-log.ts';
import { type AmqpError, linkError } from './errors.ts';
import { Role, SenderSettles } from './frames.ts';
import type { Handshake } from './handshake.ts';
import type { Outcomes } from './outcomes.ts';
import type { Transfer } from './transfer.ts';
import type { FrameOutput, Windows } from './windows.ts';

/** For all links of a connection, which keep their names and filters. */
const MAX_ATTACHED_BYTES = 4 * 1024 * 1024;

export interface SessionHost extends FrameOutput {
  readonly broker: Broker;
  readonly log: ConnectionLog;
  readonly handshake: Handshake;
  /** The size of all the messages whose last frame has yet to come. */
  unfinishedBytes: number;
  /** The size of the attaches of all links. */
  attachedBytes: number;
  /** The size of the management requests whose responses wait for the store. */
  unansweredBytes: number;
  waitFor(pending: Pending): void;
  fail(thrown: unknown): void;
  onSessionEnded(channel: number): void;
}

export interface LinkHost {
  readonly connection: SessionHost;
  readonly session: Session;
  readonly channel: Channel;
  readonly windows: Windows;
  readonly outcomes: Outcomes;
  readonly links: ReadonlyMap<number, Link>;
  send(performative: Value): void;
  /** Reports an error once the operation at hand is over, for a link that the core has called. */
  failSoon(link: Link, error: AmqpError): void;
}

/** A link answers its attach when it is made, and does not keep it: decoded, it may take 100 times its size. */
export interface Link {
  readonly handle: number;
  /** What it counts for in the connection's `attachedBytes`. */
  readonly attachedBytes: number;
  onFlow(flow: Fields): void;
  /** Only on a link that the client sends on. Returns false if the frame must come again. */
  onTransfer?(transfer: Transfer, payload: Decoder): boolean;
  /** The session's window has room again. */
  onWindow?(): void;
  close(): void;
}

export function checkRoomForAttach({ attachedBytes }: SessionHost, bytes: number): void {
  if (attachedBytes + bytes <= MAX_ATTACHED_BYTES) return;
  throw linkError('resource-limit-exceeded', `a connection's attaches may take ${MAX_ATTACHED_BYTES} bytes in all`);
}

/** The fields of the broker's attach that differ from the client's. */
export interface AttachChanges {
  readonly senderSettles?: number;
  readonly source?: Value;
  readonly target?: Value;
  readonly maxMessageSize?: Value;
  readonly capabilities?: Value;
  readonly properties?: Value;
}

/** A client's attach. */
export class Attach {
  readonly name: string;
  readonly handle: number;
  readonly isSender: boolean;
  readonly senderSettles: number;
  readonly source: Fields | undefined;
  readonly target: Fields | undefined;
  readonly initialDeliveryCount: number;
  readonly maxMessageBytes: number;
  readonly bytes: number;

  constructor(readonly fields: Fields) {
    this.name = fields.required(fields.text(0), 'name');
    this.handle = fields.required(fields.number(1), 'handle');
    this.isSender = fields.required(fields.boolean(2), 'role') === Role.sender;
    this.senderSettles = fields.number(3) ?? SenderSettles.mixed;
    this.source = fields.composite(5);
    this.target = fields.composite(6);
    this.initialDeliveryCount = fields.number(9) ?? 0;
    this.maxMessageBytes = Number(fields.at(10)?.value) || Infinity;
    this.bytes = encodeValue(amqp.list(fields.values)).length;
  }

  get settlesSecond(): boolean {
    return this.fields.number(4) === 1 && this.senderSettles !== SenderSettles.always;
  }

  get wantsRecovery(): boolean {
    return this.fields.pairs(7).length > 0 || this.fields.boolean(8) === true;
  }

  property(name: string): Value | undefined {
    return lookUp(this.fields.pairs(13), name);
  }

  answer(changes: AttachChanges): Value {
    const { fields, isSender } = this;
    const { source = fields.at(5), target = fields.at(6), maxMessageSize = fields.at(10) } = changes;
    return composite('attach', [
      fields.at(0),
      amqp.uint(this.handle),
      amqp.boolean(isSender ? Role.receiver : Role.sender),
      amqp.ubyte(changes.senderSettles) ?? fields.at(3),
      isSender && target ? amqp.ubyte(0) : fields.at(4),
      source,
      target,
      null,
      null,
      isSender ? null : amqp.uint(0),
      maxMessageSize,
      changes.capabilities ?? null,
      null,
      changes.properties ?? null,
    ]);
  }
}
