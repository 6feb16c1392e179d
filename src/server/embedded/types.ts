export interface MessageProperties {
  readonly contentType?: string | undefined;
  readonly contentEncoding?: string | undefined;
  /** An integer that a number would round is a bigint, and a byte array is a `Buffer`. */
  readonly headers?: Readonly<Record<string, unknown>> | undefined;
  /** 2 is persistent, and 1 transient. */
  readonly deliveryMode?: number | undefined;
  readonly priority?: number | undefined;
  readonly correlationId?: string | undefined;
  readonly replyTo?: string | undefined;
  /** Milliseconds, as text. */
  readonly expiration?: string | undefined;
  readonly messageId?: string | undefined;
  /** Seconds since 1970. It is a bigint only where a number would round it. */
  readonly timestamp?: number | bigint | undefined;
  readonly type?: string | undefined;
  readonly userId?: string | undefined;
  readonly appId?: string | undefined;
}

export interface InVhost {
  /** By default `/`. */
  readonly vhost?: string | undefined;
}

/** A message is persistent unless `deliveryMode` is 1. */
export interface PublishOptions extends MessageProperties, InVhost {}

export interface ConsumeOptions extends InVhost {
  /** How many may be unacknowledged at a time. By default 100. */
  readonly prefetch?: number | undefined;
  /** The arguments of `basic.consume`, such as `x-stream-group`. */
  readonly arguments?: Readonly<Record<string, unknown>> | undefined;
  /** Aborting it ends the loop. */
  readonly signal?: AbortSignal | undefined;
}

export interface Message {
  readonly exchange: string;
  readonly routingKey: string;
  readonly properties: MessageProperties;
  /** A `Buffer` that belongs to this message alone. */
  readonly body: Uint8Array;
  /** The body as UTF-8. */
  readonly text: string;
}

/**
 * Only the first call of `ack`, `reject` or `requeue` counts. A delivery without one is requeued when its loop ends.
 */
export interface Delivery extends Message {
  readonly redelivered: boolean;
  ack(): void;
  /** Drops the message, or dead-letters it. */
  reject(): void;
  requeue(): void;
}

/**
 * Publishing and consuming without a socket. When the broker refuses something, the error's `code` is AMQP's reply
 * code.
 */
export interface Messaging {
  /** Resolves when the message is confirmed, so awaiting it is all the back-pressure that is needed. */
  publish(
    exchange: string,
    routingKey: string,
    body: string | Uint8Array,
    options?: PublishOptions,
  ): Promise<{ routed: boolean }>;
  /** For `for await`. The loop ends when the broker closes, and throws if the consumer is cancelled. */
  consume(queue: string, options?: ConsumeOptions): AsyncIterableIterator<Delivery>;
}

export interface InPartition extends InVhost {
  /** By default 0. */
  readonly partition?: number | undefined;
}

export interface StreamMessage extends Message {
  readonly offset: number;
}

/** Reading a stream by offset, with no consumer. */
export interface Streams {
  /** Reads from an offset on: by default up to 100 messages, and at most 64 MiB. */
  fetch(
    stream: string,
    offset: number,
    options?: InPartition & { readonly count?: number | undefined },
  ): Promise<StreamMessage[]>;
  /** Stores the offset that a group is to read next. A group that is new starts at the beginning of other partitions. */
  commit(stream: string, group: string, offset: number, options?: InPartition): Promise<void>;
  /** Resolves with undefined if there is no such group. */
  committed(stream: string, group: string, options?: InPartition): Promise<number | undefined>;
}
