import { crc32 } from 'node:zlib';
import Denque from 'denque';
import type { Death, DeathReason } from '../../message/deaths.ts';
import { bodyOf, type Message, propertiesOf } from '../../message/message.ts';
import type { Clock } from '../../runtime/clock.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { Identity, TraceEvent, TraceKind, Visit } from './event.ts';
import { IdentityIndex } from './identity-index.ts';

export const MAX_EVENTS = 10_000;
const PREVIEW_BYTES = 80;

/** Holds the trace while it is on. With tracing off, a message costs only a check of this field. */
export interface Tap {
  trace: Trace | undefined;
}

/** Gets the whole messages of which a trace keeps only events. */
export interface TraceObserver {
  /** A publish or a dead letter enters the exchange that it names. */
  onPublished(message: Message): void;
  onArrived(queue: string, message: Message): void;
}

/** An event, with the visits that decide who may see it. Later events of the same message add to `visits`. */
export interface TraceRecord {
  readonly event: TraceEvent;
  readonly visits: ReadonlyMap<string, Visit>;
  readonly destinations: readonly string[];
}

const DEATHS: Record<DeathReason, [kind: TraceKind, text: string]> = {
  rejected: ['rejected', 'Rejected from'],
  expired: ['expired', 'Expired in'],
  maxlen: ['overflowed', 'Pushed out by the length limit of'],
  delivery_limit: ['delivery-limit', 'Came back more often than the delivery limit of'],
};

const exchangeNamed = (name: string): string => (name === '' ? 'the default exchange' : `exchange '${name}'`);
const address = ({ exchange, routingKey }: Message): string =>
  `${exchangeNamed(exchange)} with the key '${routingKey}'`;

/** The latest events in one vhost. The trace keeps no message alive. */
export class Trace {
  lastSeq = 0;
  isRecording = true;
  private lastMessage = 0;
  private readonly ring = new Denque<TraceRecord>([], { capacity: MAX_EVENTS });
  private readonly identities = new WeakMap<Message, Identity>();
  /** A message read back from disk is a new object, so it is recognised by its position in its queue. */
  private readonly byPosition = new IdentityIndex();
  private readonly owners = new Map<string, object>();

  constructor(
    private readonly clock: Clock,
    readonly observer?: TraceObserver,
  ) {}

  get events(): TraceEvent[] {
    return this.records.map(({ event }) => event);
  }

  get records(): TraceRecord[] {
    return this.ring.toArray();
  }

  setRecording(isOn: boolean): void {
    this.isRecording = isOn;
    if (!isOn) this.discardEvents();
  }

  discardEvents(): void {
    this.ring.clear();
  }

  /** Events outlive an exclusive queue, so each visit records the queue's owner. */
  noteExclusive(queue: string, owner: object): void {
    this.owners.set(queue, owner);
  }

  /** Whether the message was purged from the queue, or deleted with it, before any consumer had it. */
  wasPurgedUndelivered(queue: string, message: Message): boolean {
    const visit = this.identities.get(message)?.visits.get(queue);
    return visit?.wasPurged === true && !visit.wasDelivered;
  }

  published(message: Message, user: string): void {
    this.add(this.identify(message), 'published', undefined, `Published by '${user}' to ${address(message)}`);
    this.observer?.onPublished(message);
  }

  unroutable(message: Message, isReturned: boolean): void {
    const cause =
      message.exchange === ''
        ? `There is no queue '${message.routingKey}'`
        : `No binding leads from ${address(message)} to a queue`;
    this.add(
      this.identify(message),
      'unroutable',
      undefined,
      `${cause}, so it was ${isReturned ? 'returned' : 'dropped'}`,
    );
  }

  delayed(message: Message, stored: Message, delayMs: number, destinations: readonly { name: string }[]): void {
    for (const { name } of destinations) this.identify(message).destinations.push(name);
    this.byPosition.put(DELAYED, fingerprintOf(stored), this.identify(message));
    this.add(this.identify(message), 'delayed', undefined, `Held back for ${delayMs} ms`);
  }

  released(stored: Message): void {
    const identity = this.byPosition.take(DELAYED, fingerprintOf(stored));
    if (identity) this.identities.set(stored, identity);
  }

  /** `seq` is undefined if the message gets no queue entry, as when it goes straight to a no-ack consumer. */
  routed(queue: string, message: Message, seq: number | undefined): void {
    if (seq !== undefined) this.byPosition.put(queue, seq, this.identify(message));
    this.add(this.identify(message), 'routed', queue, `Put in queue '${queue}'`);
    this.observer?.onArrived(queue, message);
  }

  refused(queue: string | undefined, message: Message): void {
    this.add(
      this.identify(message),
      'refused',
      queue,
      queue === undefined ? 'Nacked on purpose' : `Refused by queue '${queue}', which is full`,
    );
  }

  /** `consumerTag` is undefined for a get. */
  delivered(queue: string, what: Entry | Message, consumerTag: string | undefined, noAck: boolean): void {
    const identity = 'seq' in what ? this.identityAt(queue, what, noAck) : this.identify(what);
    this.visitOf(identity, queue).wasDelivered = true;
    const recipient = consumerTag === undefined ? 'a get' : `consumer '${consumerTag}'`;
    this.add(
      identity,
      'delivered',
      queue,
      `Delivered from queue '${queue}' to ${recipient}${noAck ? ', with no ack' : ''}`,
    );
  }

  acked(queue: string, entry: Entry): void {
    this.add(this.identityAt(queue, entry, true), 'acked', queue, `Acknowledged, and gone from queue '${queue}'`);
  }

  requeued(queue: string, entry: Entry, wasAbandoned: boolean): void {
    const text = `Back in queue '${queue}': ${wasAbandoned ? 'its channel closed without an ack' : 'its consumer requeued it'}`;
    this.add(this.identityAt(queue, entry, false), 'requeued', queue, text);
  }

  died(queue: string, entry: Entry, reason: DeathReason, isDeadLettered: boolean): void {
    const [kind, words] = DEATHS[reason];
    const text = `${words} queue '${queue}'${isDeadLettered ? '' : ', and dropped: the queue has no dead-letter exchange'}`;
    this.add(this.identityAt(queue, entry, !isDeadLettered), kind, queue, text);
  }

  /** Moves an entry's identity to its message and, with `newSeq`, to a new position in the same queue. */
  carried(queue: string, entry: Entry, message: Message, newSeq?: number): void {
    const identity = this.identityAt(queue, entry, true);
    this.identities.set(message, identity);
    if (newSeq !== undefined) this.byPosition.put(queue, newSeq, identity);
  }

  deadLettered({ message, queue }: Death, letter: Message): void {
    this.add(
      this.inherit(message, letter),
      'dead-lettered',
      queue,
      `Dead-lettered from queue '${queue}' to ${address(letter)}`,
    );
  }

  lost({ message, queue, route }: Death): void {
    const text = `Lost: the dead-letter exchange '${route.exchange}' of queue '${queue}' does not exist`;
    this.add(this.identify(message), 'lost', queue, text);
  }

  droppedInCycle(queue: string, message: Message): void {
    const text = `Dropped: it has died in queue '${queue}' before, and would go round for ever`;
    this.add(this.identify(message), 'dropped-in-cycle', queue, text);
  }

  replayed(queue: string, message: Message, revived: Message, target: string): void {
    this.add(this.inherit(message, revived), 'replayed', queue, `Replayed from queue '${queue}' to queue '${target}'`);
  }

  /** `survivors` are the sequence numbers of the unacknowledged messages. */
  purged(queue: string, survivors: ReadonlySet<number>, isDeleted: boolean): void {
    const text = isDeleted ? `Deleted with queue '${queue}'` : `Purged from queue '${queue}'`;
    for (const identity of this.byPosition.takeAllBut(queue, survivors)) {
      this.add(identity, 'purged', queue, text);
      this.visitOf(identity, queue).wasPurged = true;
    }
    if (isDeleted) this.owners.delete(queue);
  }

  private identify(message: Message): Identity {
    return this.identities.get(message) ?? this.name(message, ++this.lastMessage);
  }

  private inherit(earlier: Message, later: Message): Identity {
    return this.name(later, this.identify(earlier).message);
  }

  private name(message: Message, number: number): Identity {
    const { exchange, routingKey } = message;
    const identity = {
      message: number,
      exchange,
      routingKey,
      messageId: propertiesOf(message).messageId,
      preview: previewOf(message),
      visits: new Map(),
      destinations: [],
    };
    this.identities.set(message, identity);
    return identity;
  }

  /** A message that arrived before tracing began, or that the index has evicted, gets a new number. */
  private identityAt(queue: string, { seq, message }: Entry, isLeaving: boolean): Identity {
    const identity = this.byPosition.take(queue, seq) ?? (message ? this.identify(message) : this.unknownIdentity());
    if (!isLeaving) this.byPosition.put(queue, seq, identity);
    return identity;
  }

  private unknownIdentity(): Identity {
    const message = ++this.lastMessage;
    return {
      message,
      exchange: '',
      routingKey: '',
      messageId: undefined,
      preview: '',
      visits: new Map(),
      destinations: [],
    };
  }

  private visitOf({ visits }: Identity, queue: string): Visit {
    const visit = visits.get(queue) ?? { owner: this.owners.get(queue), wasDelivered: false, wasPurged: false };
    visits.set(queue, visit);
    return visit;
  }

  private add(identity: Identity, kind: TraceKind, queue: string | undefined, text: string): void {
    const { visits, destinations, ...shown } = identity;
    if (queue !== undefined) this.visitOf(identity, queue);
    const seq = ++this.lastSeq;
    if (!this.isRecording) return;
    this.ring.push({
      event: { seq, at: this.clock.nowMs(), kind, queue, text, ...shown },
      visits,
      destinations,
    });
  }
}

/** The index's queue name for delayed messages. No real queue has an empty name. */
const DELAYED = '';

/** The same for a message and for its copy that was read from the store. */
export function fingerprintOf({ bytes, routingKey, arrivedAtMs }: Message): number {
  return crc32(bytes, crc32(`${arrivedAtMs} ${routingKey}`));
}

function previewOf(message: Message): string {
  const body = bodyOf(message);
  // The cut may fall within the last character.
  const text = body.toString('utf8', 0, PREVIEW_BYTES).replace(/\ufffd$/, '');
  if (/[\ufffd\0]/.test(text)) return '';
  return body.length > PREVIEW_BYTES ? `${text}…` : text;
}
