import type { Pending } from '../../core/queue/delivery-loop.ts';
import type { ChannelOutput, ConsumerOutput } from '../../core/session/adapter.ts';
import type { Channel } from '../../core/session/channel.ts';
import type { Session } from '../../core/session/session.ts';
import { generatedName } from '../../core/vhost/names.ts';
import { type BrokerError, notAllowed } from '../../message/errors.ts';
import type { SocketConnection } from '../shared/socket-connection.ts';
import type { StompContext } from './context.ts';
import { StompError } from './errors.ts';
import type { Frame } from './frame-parser.ts';
import type { FrameWriter, StompVersion } from './frame-writer.ts';
import { Queues } from './queues.ts';
import { Sending } from './sending.ts';
import type { StompSettings } from './settings.ts';
import { Subscriptions } from './subscriptions.ts';
import { Transactions } from './transactions.ts';

/** In the scheduler's units, without the routing and the deliveries that a frame causes. */
const OTHER_UNITS = 60;

export interface SessionConnection
  extends Pick<SocketConnection, 'waitFor' | 'fail' | 'closeWhenStored'>,
    Pick<StompContext, 'refuse'> {
  readonly frames: FrameWriter;
  readonly settings: StompSettings;
}

/** Translates between a logged-in client's frames and one channel of the core, in both directions. */
export class StompSession implements StompContext, ChannelOutput {
  readonly hearsOfCancels = true;
  readonly sessionId = generatedName('session-');
  readonly channel: Channel;
  readonly frames: FrameWriter;
  readonly settings: StompSettings;
  private readonly transactions = new Transactions(this);
  private readonly subscriptions: Subscriptions;
  private readonly sending: Sending;
  /** True for a frame that has waited for dead letters, so that it does not wait for later ones too. */
  private hasWaited = false;

  /** Throws if the user may have no further channel. */
  constructor(
    private readonly connection: SessionConnection,
    private readonly session: Session,
    readonly version: StompVersion,
    channelsElsewhere: number,
  ) {
    this.frames = connection.frames;
    this.settings = connection.settings;
    this.channel = session.openChannel(1, this, channelsElsewhere);
    const queues = new Queues(session, this.channel);
    this.subscriptions = new Subscriptions(this, queues, this.transactions);
    this.sending = new Sending(this, queues, this.subscriptions, this.transactions);
  }

  /** Returns false if the frame must come again. */
  execute(frame: Frame, input: Buffer): boolean {
    const { connection, sending, channel } = this;
    // Rejects do not wait, so that the messages of many can be read together.
    const deaths = this.hasWaited || frame.command === 'NACK' ? undefined : this.session.pendingDeaths.whenDone();
    this.hasWaited = deaths !== undefined;
    connection.waitFor(deaths);
    if (deaths) return false;
    try {
      if (frame.command === 'SEND') return sending.send(frame, input);
      if (frame.command === 'ACK' || frame.command === 'NACK') this.answer(frame);
      else connection.waitFor(this.executeOther(frame));
      return true;
    } finally {
      channel.transaction = undefined;
      connection.waitFor(sending.pending);
      sending.pending = undefined;
    }
  }

  /** Call it before the session ends. */
  end(): void {
    this.transactions.abortAll();
  }

  refuse(summary: string, error: BrokerError, headers?: Record<string, string>): void {
    this.connection.refuse(summary, error, headers);
  }

  outputFor(consumerTag: string): ConsumerOutput {
    return this.subscriptions.outputFor(consumerTag);
  }

  /** STOMP has no mandatory messages. */
  returnMessage(): void {}

  confirm(firstTag: number, lastTag: number, isAccepted: boolean): void {
    this.sending.onConfirmed(lastTag - firstTag + 1, isAccepted);
  }

  onConsumerCancelled(consumerTag: string): void {
    this.subscriptions.onCancelled(consumerTag);
  }

  fail(error: BrokerError): void {
    this.connection.fail(error);
  }

  private answer(frame: Frame): void {
    this.subscriptions.answer(frame);
    this.frames.receipt(frame.headers.get('receipt'));
  }

  private executeOther(frame: Frame): Pending {
    const { command, headers } = frame;
    const reply = (): void => {
      if (!this.sending.hasFailed) this.frames.receipt(headers.get('receipt'));
    };
    this.session.flow.spend(OTHER_UNITS);
    this.channel.flush();
    if (this.sending.hasFailed) return undefined;
    switch (command) {
      case 'SUBSCRIBE':
        return this.subscriptions.subscribe(headers, reply);
      case 'UNSUBSCRIBE':
        return this.subscriptions.unsubscribe(headers, reply);
      case 'BEGIN':
        this.transactions.begin(frame);
        return void reply();
      case 'COMMIT':
        return this.transactions.commit(frame, reply);
      case 'ABORT':
        this.transactions.abort(frame);
        return void reply();
      case 'DISCONNECT':
        return this.disconnect(reply);
      case 'CONNECT':
      case 'STOMP':
        throw notAllowed('the client is connected already');
      default:
        throw new StompError('Bad command', `Could not interpret command "${command}"\n`);
    }
  }

  /** The receipts that are owed go first. */
  private async disconnect(reply: () => void): Promise<void> {
    const { session, channel } = this;
    session.stopDeliveries();
    try {
      if (channel.publishing.unconfirmedCount > 0) await session.vhost.journal.flush();
    } catch {
      // It is the close that tells the client of a store that has failed.
    }
    if (channel.isOpen) await this.connection.closeWhenStored(reply);
  }
}
