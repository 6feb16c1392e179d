export type TraceKind =
  | 'published'
  | 'routed'
  | 'unroutable'
  | 'delayed'
  | 'refused'
  | 'delivered'
  | 'acked'
  | 'requeued'
  | 'rejected'
  | 'expired'
  | 'overflowed'
  | 'delivery-limit'
  | 'dead-lettered'
  | 'dropped-in-cycle'
  | 'lost'
  | 'purged'
  | 'replayed';

/** One step in a message's life. */
export interface TraceEvent {
  /** Counts the events of a vhost from 1. */
  readonly seq: number;
  /** Milliseconds since 1970, by the broker's clock. */
  readonly at: number;
  /** The same number over a message's whole life, dead-letterings included. */
  readonly message: number;
  readonly kind: TraceKind;
  readonly exchange: string;
  readonly routingKey: string;
  readonly queue: string | undefined;
  readonly messageId: string | undefined;
  /** The start of the body, if that is text. */
  readonly preview: string;
  /** What happened, in words. */
  readonly text: string;
}

export function describeEvent({ message, preview, text }: Pick<TraceEvent, 'message' | 'preview' | 'text'>): string {
  return `#${message}${preview === '' ? '' : ` ${JSON.stringify(preview)}`}: ${text}`;
}

/** Records a message's stay in one queue. */
export interface Visit {
  /** Identifies the connection that the queue was exclusive to. */
  readonly owner: object | undefined;
  wasDelivered: boolean;
  wasPurged: boolean;
}

/** The fields that all events of a message share, and the queues it has reached since its publish or dead-lettering. */
export interface Identity extends Pick<TraceEvent, 'message' | 'exchange' | 'routingKey' | 'messageId' | 'preview'> {
  readonly visits: Map<string, Visit>;
  /** For a delayed message, the queues that its bindings led to when it was published. */
  readonly destinations: string[];
}
