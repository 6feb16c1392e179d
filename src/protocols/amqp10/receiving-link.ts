import { Decoder } from '../../message/amqp10/decoder.ts';
import { amqp } from '../../message/amqp10/value.ts';
import { Writer } from '../../message/writer.ts';
import { linkError, sessionError, tooLarge } from './errors.ts';
import { SenderSettles } from './frames.ts';
import type { Attach, AttachChanges, Link, LinkHost } from './link.ts';
import type { DeliveryStart, Transfer } from './transfer.ts';

/** A connection's unfinished messages may together take this many times the size of the largest. */
const MAX_UNFINISHED_MESSAGES = 4;
const MAX_TAG_BYTES = 32;
const MODE_NAMES = ['unsettled', 'settled'];

/** The credit that a link starts with, and what it gets each time that it has used half. */
interface Credits {
  readonly first: number;
  readonly later: number;
}

/** A message whose last frame has yet to come. */
interface Unfinished {
  readonly first: DeliveryStart;
  readonly bytes: Writer;
}

/** A link on which a client sends. It joins each message's frames, and keeps the client in credit. */
export abstract class ReceivingLink implements Link {
  readonly handle: number;
  readonly attachedBytes: number;
  isClosed = false;
  private readonly senderSettles: number;
  private deliveryCount: number;
  private granted = 0;
  private credit = 0;
  private unfinished: Unfinished | undefined = undefined;

  constructor(
    attach: Attach,
    protected readonly host: LinkHost,
    private readonly credits: Credits,
    answer: AttachChanges,
  ) {
    this.handle = attach.handle;
    this.deliveryCount = attach.initialDeliveryCount;
    this.attachedBytes = attach.bytes;
    this.senderSettles = attach.senderSettles;
    host.send(attach.answer({ ...answer, maxMessageSize: amqp.ulong(host.session.limits.maxBodyBytes) }));
    this.grantCredit(credits.first);
  }

  /** `first` is the message's first transfer. Returns false if nothing was done, and the message must come again. */
  protected abstract onMessage(message: Decoder, first: DeliveryStart, isSettled: boolean): boolean;

  onFlow(): void {}

  /** Nothing changes before `onMessage` has succeeded, because the same frame may come again. */
  onTransfer(transfer: Transfer, payload: Decoder): boolean {
    const { unfinished } = this;
    const first = unfinished?.first ?? transfer;
    const bytes = (unfinished?.bytes.length ?? 0) + payload.remaining;
    const { maxBodyBytes } = this.host.session.limits;
    const { isAborted } = transfer;
    if (unfinished) checkContinuation(transfer, first);
    if (bytes > maxBodyBytes) throw tooLarge(bytes, maxBodyBytes);
    if (transfer.hasMore && !isAborted) {
      this.collect(first, payload);
      return true;
    }
    const message = unfinished ? joined(unfinished.bytes, payload) : payload;
    if (!isAborted && !this.onMessage(message, first, this.isSettled(first, transfer))) return false;
    this.dropUnfinished();
    this.deliveryCount = (this.deliveryCount + 1) >>> 0;
    if (--this.credit <= this.granted / 2 && !this.isClosed) this.grantCredit(this.credits.later);
    return true;
  }

  close(): void {
    this.isClosed = true;
    this.dropUnfinished();
  }

  private isSettled(first: DeliveryStart, last: Transfer): boolean {
    const isSettled = first.isSettled || last.isSettled;
    const mode = this.senderSettles;
    if (mode === (isSettled ? SenderSettles.never : SenderSettles.always)) {
      const description = `sender settle mode is '${MODE_NAMES[mode]}' but transfer settled flag is interpreted as being '${isSettled}'`;
      throw linkError('invalid-field', description);
    }
    if (!isSettled && last.settlesSecond) throw linkError('not-implemented', 'rcv-settle-mode second not supported');
    return isSettled;
  }

  private collect(first: DeliveryStart, payload: Decoder): void {
    const { connection, session } = this.host;
    const max = MAX_UNFINISHED_MESSAGES * session.limits.maxBodyBytes;
    if (connection.unfinishedBytes + payload.remaining > max)
      throw sessionError('resource-limit-exceeded', `the connection's unfinished messages take more than ${max} bytes`);
    // A resource alarm blocks the client from here on, and not only once the message is whole.
    session.flow.beforePublishing();
    connection.unfinishedBytes += payload.remaining;
    this.unfinished ??= { first: essentialsOf(first), bytes: new Writer() };
    this.unfinished.bytes.raw(payload.buffer, payload.offset, payload.end);
  }

  private dropUnfinished(): void {
    if (this.unfinished) this.host.connection.unfinishedBytes -= this.unfinished.bytes.length;
    this.unfinished = undefined;
  }

  /** Credit is never held back. A client that outruns the disk is not read, and an alarm closes the session's window. */
  private grantCredit(credit: number): void {
    const { handle, deliveryCount } = this;
    this.credit = this.granted = credit;
    this.host.windows.sendFlow({ handle, deliveryCount, credit });
  }
}

/** Copies what must outlive the first frame. */
function essentialsOf({ deliveryId, tag, isSettled }: DeliveryStart): DeliveryStart {
  if (tag && tag.length > MAX_TAG_BYTES)
    throw linkError('invalid-field', `a delivery-tag may have ${MAX_TAG_BYTES} bytes`);
  return { deliveryId, tag, isSettled };
}

function checkContinuation(transfer: Transfer, first: DeliveryStart): void {
  const [id, firstId] = [transfer.deliveryId, first.deliveryId];
  if (id === undefined || id === firstId) return;
  const description = `delivery-id of continuation transfer (${id}) differs from delivery-id on first transfer (${firstId})`;
  throw linkError('invalid-field', description);
}

function joined(earlier: Writer, last: Decoder): Decoder {
  return new Decoder(
    Buffer.concat([earlier.buffer.subarray(0, earlier.length), last.buffer.subarray(last.offset, last.end)]),
  );
}
