import { composite } from '../../message/amqp10/composite.ts';
import { encodeMessage } from '../../message/amqp10/outgoing.ts';
import type { Message } from '../../message/message.ts';
import type { Attach } from './link.ts';
import { type Deliverer, SendingLink } from './sending-link.ts';
import { dynamicTerminus, VOLATILE_QUEUE } from './termini.ts';

/** Direct reply-to: an address that leads straight to this link, with no queue between. */
export class ReplyLink extends SendingLink {
  private readonly address: string;

  constructor(attach: Attach, host: Deliverer) {
    super(attach, host);
    this.address = host.session.vhost.replies.open((message) => this.deliver(message));
    const durable = attach.source?.at(1) ?? null;
    const source = composite('source', dynamicTerminus('source', this.address, VOLATILE_QUEUE, durable));
    host.send(attach.answer({ source, target: null }));
  }

  close(): void {
    this.host.session.vhost.replies.close(this.address);
  }

  /** A reply has nowhere to wait, so it is lost if the requester has no credit or does not read. */
  private deliver(message: Message): void {
    const { session, windows, channel } = this.host;
    if (this.credit > 0 && windows.mayHoldMore && !session.output.isFlooded)
      this.send(channel.deliveries.nextTag(), encodeMessage(message, false));
    else session.vhost.tap.requesterNotReading(message);
  }
}
