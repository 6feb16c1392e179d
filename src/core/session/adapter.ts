// What a protocol gives the core for each of its clients. The core calls these, and never sees a frame.

import type { BrokerError } from '../../message/errors.ts';
import type { FieldTable } from '../../message/field.ts';
import type { Message } from '../../message/message.ts';
import type { Pending } from '../queue/delivery-loop.ts';
import type { Peer } from './peer.ts';

/** What the HTTP API shows of a client. */
export interface ClientInfo {
  readonly peer: Peer;
  /** Such as `AMQP 0-9-1`. */
  readonly protocol: string;
  /** The metrics' `protocol` label, such as `mqtt311`. Without it, the client counts as `amqp091`. */
  readonly metricsLabel?: string;
  readonly mechanism: string;
  /** What an AMQP 1.0 client calls itself. */
  readonly containerId?: string;
  readonly clientProperties: FieldTable;
  readonly tuning?: { readonly channelMax: number; readonly frameMax: number; readonly heartbeat: number };
}

export interface Waiter {
  wake(): void;
}

export interface Flushable {
  flush(): void;
}

/** Paces what the core sends to one client. */
export interface Output {
  /** True while the client has so much unread that even replies should wait. */
  readonly isFlooded: boolean;
  /** Returns whether there is room for a delivery. If there is none, the waiter is woken when there is. */
  tryReserve(waiter: Waiter): boolean;
  forget(waiter: Waiter): void;
  /** Resolves when a flooded client has read more, or has gone. */
  nextProgress(): Promise<void>;
  /** Calls the source's `flush` once, before the next write and after the operation at hand. */
  beforeFlush(source: Flushable): void;
}

export interface SessionAdapter {
  readonly info: ClientInfo;
  readonly output: Output;
  /** True if `onBlocked` stops the client's publishes, so that its other input can still be read. */
  readonly holdsBackPublishes?: boolean;
  /** Tells the client why it is closed. It must end the session before it returns. */
  dismiss(error: BrokerError): void;
  /** A resource alarm has blocked this publisher. */
  onBlocked(reason: string): void;
  onUnblocked(): void;
  /**
   * Called just before the broker stops taking input, so that an adapter can pass on the publishes that it has
   * buffered.
   */
  beforeDrain?(): void;
  /** Called before the consumers are stopped, for a protocol that cannot renew a token. */
  onTokenExpired?(): void;
  /** The session's `acceptsInput` may have changed. */
  onFlowChanged(): void;
}

/** Takes one consumer's deliveries to its client. It may not reach back into the core. */
export interface ConsumerOutput {
  /** Set by the broker's own shovels and federation links. */
  readonly isLink?: boolean;
  deliver(deliveryTag: number, message: Message, redelivered: boolean): void;
}

/** What a channel tells its client unasked. None of these calls may reach back into the core, except `fail`. */
export interface ChannelOutput {
  /** Whether the client would hear of a consumer that the broker has cancelled. */
  readonly hearsOfCancels: boolean;
  /** Set by a link that publishes again what is nacked or returned, which is therefore no loss. */
  readonly retriesPublishes?: boolean | undefined;
  /** Called once for each new consumer. */
  outputFor(consumerTag: string): ConsumerOutput;
  /** Hands back a mandatory message that reached no queue. It comes before that message's confirm. */
  returnMessage(message: Message): void;
  /** Answers a range of publishes. They are numbered from 1, and answered in order. */
  confirm(firstTag: number, lastTag: number, isAccepted: boolean): void;
  /** The broker has cancelled a consumer, as when its queue is deleted. */
  onConsumerCancelled(consumerTag: string): void;
  /** For an error that no request caused, such as a timeout. It must close the channel. */
  fail(error: BrokerError): void;
}

/** Whoever asks for an operation that may have to wait for the store. */
export interface Requester<Result = void> {
  /** Identifies the asking channel, so that a repeated declare gets the same generated name. */
  readonly channel?: object;
  /** An operation that has waited for a read is dropped if this has become false. */
  isWaiting(): boolean;
  /** Called once the change is stored. Without it, the operation does not wait for that. */
  readonly reply?: ((result: Result) => void) | undefined;
  /** Gets the wait for the store, and returns what the operation is to wait for in its place. */
  readonly onStoring?: ((replied: Pending) => Pending) | undefined;
}
