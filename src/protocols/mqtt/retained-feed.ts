import type { Waiter } from '../../core/session/adapter.ts';
import type { Client } from './client.ts';
import type { Sender } from './sender.ts';
import type { Subscriptions } from './subscriptions.ts';

/** How many retained messages may wait for their PUBACK, beside those that the prefetch allows. */
const WINDOW = 100;

/**
 * Sends a client the retained messages of its new subscriptions, as fast as it reads and answers. Its other deliveries
 * are held meanwhile, or a topic's old value could arrive after its new one.
 */
export class RetainedFeed implements Waiter {
  /** The binding keys whose retained messages are due. */
  private readonly due = new Set<string>();
  private isRunning = false;
  private isSubscribing = false;
  private onWake: (() => void) | undefined = undefined;

  constructor(
    private readonly client: Client,
    private readonly subscriptions: Subscriptions,
    private readonly sender: Sender,
  ) {}

  /** Holds the deliveries until `release`. */
  hold(): void {
    this.isSubscribing = true;
    this.updateHold();
  }

  /** Resolves when this call has nothing more to send. */
  async release(bindingKeys: readonly string[]): Promise<void> {
    this.isSubscribing = false;
    if (this.client.settings.retains) for (const key of bindingKeys) this.due.add(key);
    if (this.isRunning) return;
    this.isRunning = true;
    for (const key of this.due) {
      this.due.delete(key);
      await this.sendAll(key);
    }
    this.isRunning = false;
    this.updateHold();
  }

  /** Call it after each PUBACK, and when the client has gone. */
  wake(): void {
    const { onWake } = this;
    this.onWake = undefined;
    onWake?.();
    if (this.client.channel.consuming.isHeld) this.updateHold();
  }

  private async sendAll(bindingKey: string): Promise<void> {
    const { session, output } = this.client;
    const { receiveMaximum } = this.sender.limits;
    const window = Math.min(receiveMaximum, this.client.channel.consuming.prefetch + WINDOW);
    const isWanted = (): boolean => session.isDelivering && this.subscriptions.find(bindingKey) !== undefined;
    if (!isWanted()) return;
    for await (const page of session.vhost.retained.matching(bindingKey)) {
      for (const message of page) {
        const needsAnswer = (): boolean => message.persistent && this.subscriptions.find(bindingKey)?.qos === 1;
        while (isWanted() && ((needsAnswer() && this.sender.inFlightCount >= window) || !output.tryReserve(this)))
          await new Promise<void>((resolve) => {
            this.onWake = resolve;
          });
        const subscription = this.subscriptions.find(bindingKey);
        if (!subscription || !session.isDelivering) return;
        this.sender.sendRetained(message, subscription);
      }
      if (!isWanted()) return;
    }
  }

  /** The prefetch knows nothing of retained messages, so the hold lasts until both fit within the client's maximum. */
  private updateHold(): void {
    const { consuming } = this.client.channel;
    const { retainedInFlight, limits } = this.sender;
    consuming.setHeld(
      this.isSubscribing || this.isRunning || retainedInFlight + consuming.prefetch > limits.receiveMaximum,
    );
  }
}
