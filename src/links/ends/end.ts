import type { QueueStatus } from '../../core/session/declaring.ts';
import type { Content } from '../../message/content.ts';
import { BrokerError } from '../../message/errors.ts';
import { type FieldTable, field } from '../../message/field.ts';
import type { MqttFacts } from '../../message/mqtt-facts.ts';
import type { AmqpUri } from '../../protocols/amqp091/client/uri.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDefinition } from '../../storage/catalog/definitions.ts';

/** Its properties and body are bytes, which a link passes on without decoding them. */
export interface LinkMessage extends Content {
  readonly exchange: string;
  readonly routingKey: string;
  /** Only local ends give and take these. */
  readonly mqtt?: MqttFacts | undefined;
}

/** `refused` is a nack, as from a full queue. */
export type PublishOutcome = 'accepted' | 'unroutable' | 'refused';

export interface EndConsumer {
  readonly queue: string;
  /** The broker makes one up if there is none. */
  readonly tag?: string;
  /** 0 means no limit. */
  readonly prefetch: number;
  readonly noAck: boolean;
  readonly arguments: FieldTable;
  onMessage(message: LinkMessage, tag: number, redelivered: boolean): void;
}

export interface EndPublisher {
  /** Whether it publishes again what is refused or unroutable. */
  readonly retriesPublishes?: boolean;
  /** Answers the oldest `count` publishes that had no answer yet. */
  onConfirm(count: number, outcome: PublishOutcome): void;
  /** `hasRoom` may have become true. */
  onRoom(): void;
}

/**
 * One end of a link: a session in this broker, or a connection to another.
 *
 * - A request about the topology that is refused rejects with a `BrokerError`, and the end goes on. Any other error
 *   ends it. Its unacknowledged deliveries are then requeued, and its publishes get no further answers.
 * - Its methods may be called from inside any end's callbacks.
 * - An end consumes or publishes. One that did both would hear no confirms while it is paused.
 */
export interface End {
  /** Without credentials. */
  readonly uri: string;
  readonly vhost: string;
  /** The broker's name in federation's headers. */
  readonly clusterName: string;
  /** Whether what it holds when it ends counts towards a queue's delivery limit. */
  readonly countsReturns: boolean;
  /** False for a RabbitMQ, where a header that names a partition is only the publisher's own. */
  readonly mayHavePartitions: boolean;
  /** Resolves when the end is over, with the cause unless it was closed on purpose. */
  readonly ended: Promise<Error | undefined>;
  /** Whether a publish would go out now. The publisher holds its messages back while this is false. */
  readonly hasRoom: boolean;
  /** The broker's resource alarm, while that holds back this end's publishes. */
  readonly blockedFor: string | undefined;
  publisher: EndPublisher | undefined;

  /** Resolves with undefined if there is no such queue. */
  findQueue(name: string): Promise<QueueStatus | undefined>;
  hasExchange(name: string): Promise<boolean>;
  /** An empty name asks for a generated one. */
  declareQueue(definition: QueueDefinition): Promise<QueueStatus>;
  declareExchange(definition: ExchangeDefinition): Promise<void>;
  deleteQueue(name: string): Promise<void>;
  deleteExchange(name: string): Promise<void>;
  bind(binding: BindingDefinition): Promise<void>;
  unbind(binding: BindingDefinition): Promise<void>;
  /** For bindings to exchanges, in one round trip. If one is refused, any of the others may have been changed. */
  changeBindings(change: 'bind' | 'unbind', bindings: BindingDefinition[]): Promise<void>;

  /** An end has one consumer at a time, and fails if the broker cancels it. */
  consume(consumer: EndConsumer): Promise<void>;
  /** Deliveries may come until it resolves. They stay unacknowledged. */
  cancel(): Promise<void>;
  /** Holds deliveries back, but for those that are being read already. */
  setPaused(isPaused: boolean): void;
  acknowledge(tag: number, multiple: boolean): void;

  /** Every publish is confirmed. One that is not mandatory is never `unroutable`. */
  publish(message: LinkMessage, mandatory: boolean): void;

  /** Sends what was acknowledged, and hangs up. It never rejects, and does not wait long for a broker that hangs. */
  close(): Promise<void>;
}

/** The part of an end that a link consumes through. */
export interface Source extends Pick<End, 'countsReturns' | 'consume' | 'cancel' | 'setPaused' | 'acknowledge'> {
  /** Whether it delivers nothing more until its one message is acknowledged, whatever the prefetch. */
  readonly waitsForOne?: boolean;
}

/** The most that `basic.qos` can ask for. */
export const MAX_PREFETCH = 65_535;

export const isUriOf = (end: End, { shown }: AmqpUri): boolean => shown === end.uri;

/** A year. */
const LONGEST_ACK_TIMEOUT_MS = 31_536_000_000;

export const CANCELLED = 'the broker cancelled the consumer, because its queue was deleted or a delivery timed out';

/** A link holds messages for as long as its destination refuses them. Timeouts would use up their delivery limit. */
export function withoutAckTimeout(given: FieldTable): FieldTable {
  return new Map([['x-consumer-timeout', field.long(LONGEST_ACK_TIMEOUT_MS)], ...given]);
}

export function undefinedIfMissing(error: unknown): undefined {
  if (error instanceof BrokerError && error.kind === 'NOT_FOUND') return undefined;
  throw error;
}
