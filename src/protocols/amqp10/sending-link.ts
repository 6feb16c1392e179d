import type { Fields } from '../../message/amqp10/composite.ts';
import { tooLarge } from './errors.ts';
import type { TransferFields } from './frames.ts';
import { SenderSettles } from './frames.ts';
import type { Attach, Link, LinkHost } from './link.ts';

export interface Deliverer extends LinkHost {
  /** The tag of the latest delivery, on any of the session's links. */
  lastTag: number;
}

/** A link on which the broker sends, as far as the client's credit allows. */
export abstract class SendingLink implements Link, TransferFields {
  readonly handle: number;
  attachedBytes: number;
  credit = 0;
  readonly isSettled: boolean;
  private readonly maxMessageBytes: number;
  private deliveryCount = 0;
  private hasFailed = false;

  constructor(
    attach: Attach,
    protected readonly host: Deliverer,
  ) {
    this.handle = attach.handle;
    this.attachedBytes = attach.bytes;
    this.maxMessageBytes = attach.maxMessageBytes;
    this.isSettled = attach.senderSettles === SenderSettles.always;
  }

  abstract close(): void;

  /** How many messages wait to be sent. */
  protected get available(): number {
    return 0;
  }

  onFlow(flow: Fields): void {
    const granted = flow.number(6);
    const drains = flow.boolean(8) === true;
    if (this.hasFailed) return;
    // The client may not have seen the latest deliveries, which use up the credit that it grants.
    const unseen = (this.deliveryCount - (flow.number(5) ?? 0)) | 0;
    if (granted !== undefined) this.credit = Math.min(Math.max(0, granted - unseen), 2 ** 32 - 1);
    this.onCredit(drains);
    if (flow.boolean(9) && !drains) this.sendFlow(false);
  }

  onDrained(): void {
    this.deliveryCount = (this.deliveryCount + this.credit) >>> 0;
    this.credit = 0;
    this.sendFlow(true);
  }

  protected onCredit(drains: boolean): void {
    if (drains) this.onDrained();
  }

  /** Returns false, and ends the session, if the message is larger than the client takes. */
  protected send(tag: number, parts: Buffer[]): boolean {
    const { host, maxMessageBytes } = this;
    let bytes = 0;
    for (const part of parts) bytes += part.length;
    host.lastTag = tag;
    if (bytes > maxMessageBytes) {
      this.credit = 0;
      this.hasFailed = true;
      host.failSoon(this, tooLarge(bytes, maxMessageBytes));
      return false;
    }
    this.credit--;
    this.deliveryCount = (this.deliveryCount + 1) >>> 0;
    host.windows.send(this, (tag - 1) >>> 0, parts, bytes);
    return true;
  }

  private sendFlow(drain: boolean): void {
    const { handle, deliveryCount, credit, available } = this;
    this.host.windows.sendFlowInOrder({
      handle,
      deliveryCount,
      credit,
      available: Math.min(available, 2 ** 32 - 1),
      drain,
    });
  }
}
