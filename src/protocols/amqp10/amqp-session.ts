import type { Verdict } from '../../core/queue/verdict.ts';
import type { ChannelOutput, ConsumerOutput, Flushable } from '../../core/session/adapter.ts';
import type { Channel } from '../../core/session/channel.ts';
import type { Session } from '../../core/session/session.ts';
import { composite, type Fields } from '../../message/amqp10/composite.ts';
import type { Decoder } from '../../message/amqp10/decoder.ts';
import { amqp, type Value } from '../../message/amqp10/value.ts';
import type { BrokerError } from '../../message/errors.ts';
import { linkFor } from './attaching.ts';
import type { ConsumerHost, ConsumerLink } from './consumer-link.ts';
import { type AmqpError, linkError, refusalOf, sessionError } from './errors.ts';
import { Role } from './frames.ts';
import { Attach, type Link, type SessionHost } from './link.ts';
import { annotationsOf, Outcomes, verdictOf } from './outcomes.ts';
import { Transfer } from './transfer.ts';
import { Windows } from './windows.ts';

/** In the scheduler's units. */
const ATTACH_UNITS = 60;
const TRANSFER_UNITS = 4;

/** An AMQP 1.0 session, which is one of the core's channels. A delivery's id is its tag there, less 1. */
export class AmqpSession implements ConsumerHost, ChannelOutput, Flushable {
  readonly hearsOfCancels = true;
  readonly channel: Channel;
  readonly windows: Windows;
  readonly outcomes = new Outcomes(this);
  readonly links = new Map<number, Link>();
  readonly consumers = new Map<string, ConsumerLink>();
  lastTag = 0;
  private readonly maxHandle: number;
  /** The links that the broker has detached and the client has not. What the client still sends on them is ignored. */
  private readonly detached = new Set<number>();
  private readonly failures = new Map<Link, AmqpError>();
  private isClosed = false;

  constructor(
    readonly connection: SessionHost,
    readonly session: Session,
    private readonly number: number,
    begin: Fields,
    channelsElsewhere: number,
  ) {
    this.windows = new Windows(connection, number, session.flow, begin);
    this.maxHandle = Math.min(begin.number(4) ?? Infinity, connection.broker.settings.maxLinksPerSession - 1);
    this.channel = session.openChannel(number, this, channelsElsewhere);
    this.channel.startConfirming();
    this.send(composite('begin', [amqp.ushort(number), ...this.windows.fields, amqp.uint(this.maxHandle)]));
    session.flow.spend(ATTACH_UNITS);
  }

  /** Returns false if the frame must come again. */
  receive(performative: Fields | Transfer, payload: Decoder): boolean {
    const { name } = performative;
    try {
      if (performative instanceof Transfer) return this.onTransfer(performative, payload);
      if (name === 'disposition') this.onDisposition(performative);
      else if (name === 'flow') this.onFlow(performative);
      else if (name === 'attach') this.onAttach(new Attach(performative));
      else if (name === 'detach') this.onDetach(performative);
      else if (name === 'end') this.end();
      else throw sessionError('illegal-state', `unexpected ${name ?? 'unknown'} frame`);
    } catch (thrown) {
      this.end(refusalOf(thrown));
    }
    return true;
  }

  send(performative: Value): void {
    this.connection.send(this.number, performative);
  }

  failSoon(link: Link, error: AmqpError): void {
    this.failures.set(link, error);
    this.connection.output.beforeFlush(this);
  }

  flush(): void {
    for (const [link, error] of this.failures) {
      this.failures.delete(link);
      if (this.links.get(link.handle) !== link) continue;
      if (error.scope === 'link') this.detach(link, error);
      else this.end(error);
    }
  }

  /** Sends the outcomes that are due, and returns the client's deliveries to their queues. */
  close(verdict?: Verdict): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.connection.onSessionEnded(this.number);
    for (const link of this.consumers.values()) link.acknowledgeSent();
    this.channel.close(verdict);
    for (const link of this.links.values()) this.closeLink(link);
  }

  outputFor(consumerTag: string): ConsumerOutput {
    return this.consumers.get(consumerTag) as ConsumerLink;
  }

  /** The message is released instead. */
  returnMessage(): void {}

  confirm(firstTag: number, lastTag: number, isAccepted: boolean): void {
    this.outcomes.confirm(lastTag - firstTag + 1, isAccepted);
  }

  onConsumerCancelled(consumerTag: string): void {
    const link = this.consumers.get(consumerTag) as ConsumerLink;
    const timeout = linkError('link:detach-forced', 'a delivery was not settled in time');
    this.failSoon(link, link.isQueueDeleted ? linkError('resource-deleted') : timeout);
  }

  fail(error: BrokerError): void {
    this.end(refusalOf(error));
  }

  private onTransfer(transfer: Transfer, payload: Decoder): boolean {
    this.windows.checkIncomingWindow();
    const link = this.linkOf(transfer.handle);
    if (link && !link.onTransfer) throw sessionError('illegal-state', `link ${link.handle} is not for sending`);
    try {
      if (link?.onTransfer?.(transfer, payload) === false) return false;
    } catch (thrown) {
      const error = refusalOf(thrown);
      if (error.scope !== 'link') throw error;
      this.detach(link as Link, error);
    }
    if (!this.isClosed) this.windows.noteTransfer();
    this.session.flow.spend(TRANSFER_UNITS);
    return true;
  }

  private onDisposition(disposition: Fields): void {
    if (disposition.boolean(0) !== Role.receiver || this.channel.deliveries.unackedCount === 0) return;
    const firstId = disposition.required(disposition.number(1), 'first');
    const firstTag = this.lastTag + ((firstId + 1 - this.lastTag) | 0);
    const lastId = disposition.number(2) ?? firstId;
    const lastTag = firstTag + ((lastId - firstId) | 0);
    if (lastTag < firstTag)
      throw sessionError('invalid-field', `a disposition's last id (${lastId}) is before its first (${firstId})`);
    const outcome = disposition.composite(4);
    const [verdict, annotations] = [verdictOf(outcome), annotationsOf(outcome)];
    try {
      this.channel.settleRange(firstTag, lastTag, verdict, annotations);
    } catch (refusal) {
      // A client that keeps sending annotations which do not fit must not drive its messages to their delivery limit.
      this.close('undo');
      throw refusal;
    }
    if (disposition.boolean(3)) return;
    const [, first = null, last = null, , state = null] = disposition.values;
    this.send(composite('disposition', [amqp.boolean(Role.sender), first, last, amqp.boolean(true), state]));
  }

  private onFlow(flow: Fields): void {
    const handle = flow.number(4);
    const hadRoom = this.windows.hasRoom;
    this.windows.onFlow(flow);
    if (handle !== undefined) this.linkOf(handle)?.onFlow(flow);
    if (!hadRoom) this.wakeLinks();
  }

  private onAttach(attach: Attach): void {
    const { handle } = attach;
    if (handle > this.maxHandle) {
      const description = `link handle value (${handle}) exceeds maximum link handle value (${this.maxHandle})`;
      throw sessionError('connection:framing-error', description);
    }
    if (this.links.has(handle)) throw sessionError('session:handle-in-use', `link handle ${handle} is in use`);
    this.detached.delete(handle);
    try {
      const link = linkFor(attach, this);
      this.connection.attachedBytes += link.attachedBytes;
      this.links.set(handle, link);
    } catch (thrown) {
      const error = refusalOf(thrown);
      if (error.scope !== 'link') throw error;
      this.send(attach.answer({ [attach.isSender ? 'target' : 'source']: null, maxMessageSize: null }));
      this.sendDetach(handle, error);
    }
    this.session.flow.spend(ATTACH_UNITS + (attach.bytes >> 4));
  }

  private onDetach(detach: Fields): void {
    const handle = detach.required(detach.number(0), 'handle');
    const link = this.links.get(handle);
    this.detached.delete(handle);
    if (!link) return;
    this.channel.flush();
    this.send(composite('detach', [amqp.uint(handle), detach.at(1)]));
    this.remove(link);
    this.session.flow.spend(ATTACH_UNITS);
  }

  /** Returns undefined for a link that the broker has detached. */
  private linkOf(handle: number): Link | undefined {
    const link = this.links.get(handle);
    if (link || this.detached.has(handle)) return link;
    throw sessionError('session:unattached-handle', `Unattached link handle: ${handle}`);
  }

  private detach(link: Link, error: AmqpError): void {
    this.channel.flush();
    this.sendDetach(link.handle, error);
    this.remove(link);
  }

  private remove(link: Link): void {
    const hadRoom = this.windows.hasRoom;
    this.windows.forget(link.handle);
    this.closeLink(link);
    if (!hadRoom) this.wakeLinks();
  }

  private closeLink(link: Link): void {
    this.links.delete(link.handle);
    this.connection.attachedBytes -= link.attachedBytes;
    link.close();
  }

  private wakeLinks(): void {
    const { links, windows } = this;
    if (!windows.hasRoom) return;
    for (const link of links.values()) {
      link.onWindow?.();
      if (windows.hasRoom) continue;
      // The link that has filled the window goes last, or it would take every later one too.
      if (links.delete(link.handle)) links.set(link.handle, link);
      return;
    }
  }

  private sendDetach(handle: number, error: AmqpError): void {
    this.connection.log.warn({ channel: this.number, handle, cause: error.message }, 'Link detached for an error');
    this.detached.add(handle);
    this.send(composite('detach', [amqp.uint(handle), amqp.boolean(true), error.encoded]));
  }

  private end(error?: AmqpError): void {
    if (error?.scope === 'connection') throw error;
    if (error) this.connection.log.warn({ channel: this.number, cause: error.message }, 'Session ended for an error');
    this.close();
    this.send(composite('end', [error?.encoded ?? null]));
  }
}
