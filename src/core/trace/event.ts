export type TraceKind =
  | 'published'
  | 'alternate'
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
  | 'moved'
  | 'copied'
  | 'replayed';

/** One step in a message's life. */
export interface TraceEvent {
  /** Counts the events of a vhost from 1. */
  readonly seq: number;
  /** Milliseconds since 1970, by the broker's clock. */
  readonly at: number;
  /** Above 1 for a step that a message in a loop has repeated. The event then describes the latest repeat. */
  readonly count: number;
  /** The time of the first of those repeats. */
  readonly firstAt: number;
  /** The same number over a message's whole life, dead-letterings included. */
  readonly message: number;
  readonly kind: TraceKind;
  readonly exchange: string;
  readonly routingKey: string;
  readonly queue: string | undefined;
  readonly messageId: string | undefined;
  readonly correlationId: string | undefined;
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

/** An event, with the visits that decide who may see it. Later events of the same message add to `visits`. */
export interface TraceRecord {
  readonly event: TraceEvent;
  readonly visits: ReadonlyMap<string, Visit>;
  readonly destinations: readonly string[];
  /** Only for an event at an exchange. */
  readonly headers: KeptHeaders | undefined;
}

/** How often a message has taken one step since it began to go round, and the latest event of that step. */
export interface Repeat {
  readonly times: number;
  readonly lastSeq: number;
}

/** The fields that all events of a message share, and the queues it has reached since its publish or dead-lettering. */
export interface Identity
  extends Pick<TraceEvent, 'message' | 'exchange' | 'routingKey' | 'messageId' | 'correlationId' | 'preview'> {
  /** By step. Made once the message is delivered again or dead-lettered, and shared with its dead letters. */
  repeats: Map<string, Repeat> | undefined;
  readonly visits: Map<string, Visit>;
  /** For a delayed message, the queues that its bindings led to when it was published. */
  readonly destinations: string[];
}

/** The headers with which a message entered an exchange. */
export interface KeptHeaders {
  /** The table's entries as on the wire, a character for each byte. That takes a fraction of a decoded table's memory. */
  readonly encoded: string;
  /** False if a header that may have decided the route was left out: one that was too large, or `BCC`. */
  readonly areComplete: boolean;
}
