import { crc32 } from 'node:zlib';
import { addressOf, exchangeNamed } from '../../message/addresses.ts';
import type { Death, DeathReason } from '../../message/deaths.ts';
import { type Addressed, type Message, propertiesOf } from '../../message/message.ts';
import type { Clock } from '../../runtime/clock.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import { DEATH_WORDS } from '../losses/describe.ts';
import { REASON_OF_DEATH } from '../losses/loss.ts';
import type { Identity, TraceEvent, TraceKind, TraceRecord, Visit } from './event.ts';
import { EventLog } from './event-log.ts';
import { keepHeaders, previewOf } from './excerpts.ts';
import { IdentityIndex } from './identity-index.ts';

/** The queues that a routing has reached. */
type Route = readonly { readonly name: string }[];

/** Gets the whole messages of which a trace keeps only events. */
export interface TraceObserver {
  /** A publish or a dead letter enters the exchange that it names. */
  onPublished(message: Message): void;
  onArrived(queue: string, message: Message): void;
}

/** The latest events in one vhost. The trace keeps no message alive. */
export class Trace {
  lastSeq = 0;
  isRecording = true;
  private lastMessage = 0;
  private readonly log = new EventLog();
  private readonly identities = new WeakMap<Addressed, Identity>();
  private readonly alternates = new WeakMap<Route, string[]>();
  /** A message read back from disk is a new object, so it is recognised by its position in its queue. */
  private byPosition = new IdentityIndex();

  /** `owners` has the owner of each exclusive queue. */
  constructor(
    private readonly clock: Clock,
    private readonly owners: ReadonlyMap<string, object>,
    readonly observer?: TraceObserver,
  ) {}

  get events(): TraceEvent[] {
    return this.records.map(({ event }) => event);
  }

  get records(): TraceRecord[] {
    return this.log.records;
  }

  get evictedUpTo(): number {
    return this.log.evictedUpTo;
  }

  /** For a trace that will hear nothing for a while. It keeps its events, and forgets what would be outdated by then. */
  suspend(): void {
    this.byPosition = new IdentityIndex();
  }

  discardEvents(): void {
    this.log.clear();
  }

  /** Notes that a routing has fallen back on an alternate exchange. Later messages may reuse the same `route`. */
  noteAlternate(route: Route, exchange: string, alternate: string): void {
    const steps = this.alternates.get(route) ?? [];
    steps.push(`No binding of ${exchangeNamed(exchange)} matches, so it went to the alternate exchange '${alternate}'`);
    this.alternates.set(route, steps);
  }

  /** Whether the message was purged from the queue, or deleted with it, before any consumer had it. */
  wasPurgedUndelivered(queue: string, message: Message): boolean {
    const visit = this.identities.get(message)?.visits.get(queue);
    return visit?.wasPurged === true && !visit.wasDelivered;
  }

  published(message: Message, user: string, route: Route): void {
    this.addAtExchange(message, 'published', `Published by '${user}' to ${addressOf(message)}`);
    this.addAlternates(message, route);
    this.observer?.onPublished(message);
  }

  /** For a publish that was answered with an error. */
  failed(publish: Addressed, user: string, error: string): void {
    this.addAtExchange(publish, 'refused', `Published by '${user}' to ${addressOf(publish)}, and refused: ${error}`);
  }

  unroutable(message: Message, isReturned: boolean): void {
    const cause =
      message.exchange === ''
        ? `There is no queue '${message.routingKey}'`
        : `No binding leads from ${addressOf(message)} to a queue`;
    this.addAtExchange(message, 'unroutable', `${cause}, so it was ${isReturned ? 'returned' : 'dropped'}`);
  }

  delayed(message: Message, stored: Message, delayMs: number, destinations: Route): void {
    for (const { name } of destinations) this.identify(message).destinations.push(name);
    this.byPosition.put(DELAYED, fingerprintOf(stored), this.identify(message));
    this.add(this.identify(message), 'delayed', undefined, `Held back for ${delayMs} ms`);
  }

  released(stored: Message, route: Route): void {
    const identity = this.byPosition.take(DELAYED, fingerprintOf(stored));
    if (identity) this.identities.set(stored, identity);
    this.addAlternates(stored, route);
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
    const visit = this.visitOf(identity, queue);
    if (visit.wasDelivered) identity.repeats ??= new Map();
    visit.wasDelivered = true;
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
    const kind = REASON_OF_DEATH[reason];
    const text = `${DEATH_WORDS[kind]} queue '${queue}'${isDeadLettered ? '' : ', and dropped: the queue has no dead-letter exchange'}`;
    this.add(this.identityAt(queue, entry, !isDeadLettered), kind, queue, text);
  }

  /** Moves an entry's identity to its message and, with `newSeq`, to a new position in the same queue. */
  carried(queue: string, entry: Entry, message: Message, newSeq?: number): void {
    const identity = this.identityAt(queue, { seq: entry.seq, message }, true);
    this.identities.set(message, identity);
    if (newSeq !== undefined) this.byPosition.put(queue, newSeq, identity);
  }

  deadLettered({ message, queue }: Death, letter: Message, route: Route): void {
    const text = `Dead-lettered from queue '${queue}' to ${addressOf(letter)}`;
    this.add(this.inherit(message, letter), 'dead-lettered', queue, text, letter);
    this.addAlternates(letter, route);
  }

  lost(queue: string | undefined, message: Message, cause: string): void {
    this.add(this.identify(message), 'lost', queue, `Lost: ${cause}`);
  }

  droppedInCycle(queue: string, message: Message): void {
    const text = `Dropped: it has died in queue '${queue}' before, and would go round for ever`;
    this.add(this.identify(message), 'dropped-in-cycle', queue, text);
  }

  sentOn(kind: 'moved' | 'copied' | 'replayed', queue: string, message: Message, sent: Message, target: string): void {
    const verb = kind.replace(/^./, (letter) => letter.toUpperCase());
    this.add(this.inherit(message, sent), kind, queue, `${verb} from queue '${queue}' to queue '${target}'`);
  }

  deleted(queue: string, entry: Entry, message: Message): void {
    const identity = this.identityAt(queue, { seq: entry.seq, message }, true);
    this.add(identity, 'purged', queue, `Deleted from queue '${queue}' by a job`);
    this.visitOf(identity, queue).wasPurged = true;
  }

  /** `survivors` are the unacknowledged entries. */
  purged(queue: string, survivors: readonly Entry[], isDeleted: boolean): void {
    const text = isDeleted ? `Deleted with queue '${queue}'` : `Purged from queue '${queue}'`;
    for (const identity of this.byPosition.takeAllBut(queue, new Set(survivors.map(({ seq }) => seq)))) {
      this.add(identity, 'purged', queue, text);
      this.visitOf(identity, queue).wasPurged = true;
    }
  }

  private identify(message: Addressed): Identity {
    return this.identities.get(message) ?? this.name(message, ++this.lastMessage, undefined);
  }

  private inherit(earlier: Message, later: Message): Identity {
    const { message, repeats = new Map() } = this.identify(earlier);
    return this.name(later, message, repeats);
  }

  private name(message: Addressed, number: number, repeats: Identity['repeats']): Identity {
    const { exchange, routingKey } = message;
    const { messageId, correlationId } = propertiesOf(message);
    const identity = {
      message: number,
      exchange,
      routingKey,
      messageId,
      correlationId,
      preview: previewOf(message),
      repeats,
      visits: new Map(),
      destinations: [],
    };
    this.identities.set(message, identity);
    return identity;
  }

  /** A message that arrived before tracing began, or that the index has evicted, gets a new number. */
  private identityAt(queue: string, { seq, message }: Pick<Entry, 'seq' | 'message'>, isLeaving: boolean): Identity {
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
      correlationId: undefined,
      preview: '',
      repeats: undefined,
      visits: new Map(),
      destinations: [],
    };
  }

  private visitOf({ visits }: Identity, queue: string): Visit {
    const visit = visits.get(queue) ?? { owner: this.owners.get(queue), wasDelivered: false, wasPurged: false };
    visits.set(queue, visit);
    return visit;
  }

  private addAlternates(message: Message, route: Route): void {
    for (const text of this.alternates.get(route) ?? []) this.addAtExchange(message, 'alternate', text);
  }

  private addAtExchange(message: Addressed, kind: TraceKind, text: string): void {
    this.add(this.identify(message), kind, undefined, text, message);
  }

  /** The event keeps the headers of `entering`, a message that is at an exchange. */
  private add(
    identity: Identity,
    kind: TraceKind,
    queue: string | undefined,
    text: string,
    entering?: Addressed,
  ): void {
    const { visits, destinations, repeats, ...shown } = identity;
    if (queue !== undefined) this.visitOf(identity, queue);
    const seq = ++this.lastSeq;
    if (!this.isRecording) return;
    const at = this.clock.nowMs();
    const event = { seq, at, count: 1, firstAt: at, kind, queue, text, ...shown };
    this.log.add({ event, visits, destinations, headers: entering && keepHeaders(entering) }, repeats);
  }
}

/** The index's queue name for delayed messages. No real queue has an empty name. */
const DELAYED = '';

/** The same for a message and for its copy that was read from the store. */
export function fingerprintOf({ bytes, routingKey, arrivedAtMs }: Message): number {
  return crc32(bytes, crc32(`${arrivedAtMs} ${routingKey}`));
}
