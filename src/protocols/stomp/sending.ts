import Denque from 'denque';
import type { Pending } from '../../core/queue/delivery-loop.ts';
import { preconditionFailed } from '../../message/errors.ts';
import type { StompContext } from './context.ts';
import { checkUsable, type Destination, destinationHeaderOf, parseDestination, TEMP_QUEUE } from './destination.ts';
import { StompError } from './errors.ts';
import type { Frame } from './frame-parser.ts';
import type { Queues } from './queues.ts';
import { SubmissionEncoder } from './submission.ts';
import type { Subscriptions } from './subscriptions.ts';
import type { Transactions } from './transactions.ts';

/** Carries out one client's SEND frames. A receipt is a publisher confirm, so it follows the sync. */
export class Sending {
  /** What must settle before the next frame. Whoever calls `send` takes it from here. */
  pending: Pending = undefined;
  /** True once a message has been refused. A later receipt would tell the client that all before it was accepted. */
  hasFailed = false;
  private readonly encoder = new SubmissionEncoder();
  /** One entry for each publish that awaits its confirm, in order. */
  private readonly receipts = new Denque<string | undefined>();
  private lastText: string | undefined = undefined;
  private lastDestination: Destination | undefined = undefined;

  constructor(
    private readonly context: StompContext,
    private readonly queues: Queues,
    private readonly subscriptions: Subscriptions,
    private readonly transactions: Transactions,
  ) {}

  /** Returns false if the frame must come again, when the session is no longer yielding. */
  send(frame: Frame, input: Buffer): boolean {
    const { channel } = this.context;
    const { headers } = frame;
    if (headers.has('message-id')) throw new StompError('Invalid header', "'message-id' is not allowed on 'SEND'.\n");
    const destination = this.destinationOf(destinationHeaderOf('SEND', headers.get('destination')));
    if (destination.kind === 'queue') this.pending = this.queues.ensureNamed(destination.routingKey, headers);
    const submission = this.encoder.encode(frame, input, destination, this.replyAddressOf(headers.get('reply-to')));
    const [transaction, receipt] = [this.transactions.join(headers), headers.get('receipt')];
    if (!transaction && receipt !== undefined) channel.startConfirming();
    if (channel.publish(submission, false) === 'later') return false;
    if (!transaction && channel.publishing.isConfirming) this.receipts.push(receipt);
    else if (receipt !== undefined) transaction?.receipts.push(receipt);
    return true;
  }

  onConfirmed(count: number, isAccepted: boolean): void {
    for (let left = count; left > 0 && !this.hasFailed; left--) {
      const id = this.receipts.shift();
      if (id === undefined) continue;
      if (isAccepted) this.context.frames.receipt(id);
      else this.refuse(id);
    }
  }

  private refuse(id: string): void {
    this.hasFailed = true;
    const error = preconditionFailed('a queue has refused the message, as a full one with reject-publish does');
    this.context.refuse('Message refused', error, { 'receipt-id': id });
  }

  private destinationOf(text: string): Destination {
    if (text !== this.lastText) {
      const destination = parseDestination(text, this.context.settings.topicExchange);
      checkUsable(destination, text, 'SEND');
      this.lastDestination = destination;
      this.lastText = text;
    }
    return this.lastDestination as Destination;
  }

  private replyAddressOf(text: string | undefined): string | undefined {
    return text?.startsWith(TEMP_QUEUE)
      ? this.subscriptions.ensureTemporary(parseDestination(text, '').routingKey)
      : text;
  }
}
