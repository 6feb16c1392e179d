// A queue that no program touches. A message is sent through it only to wait for the confirm.
import type { FieldTable } from '../../src/message/field.ts';
import { WireClient } from '../wire-client.ts';
import { uniquePrefix } from './names.ts';

const CHANNEL = 1;

export class MarkerQueue {
  private readonly queue = `${uniquePrefix()}marker`;
  private client: Promise<WireClient> | undefined;
  private sent = 0;
  private confirmed = 0;

  constructor(
    private readonly url: string,
    private readonly queueArguments: FieldTable,
  ) {}

  async publishAndConfirm(): Promise<void> {
    this.client ??= this.declare();
    const client = await this.client;
    const marker = ++this.sent;
    client.publish(CHANNEL, { routingKey: this.queue }, '');
    await client.until(() => {
      for (const { method } of client.inbox.splice(0)) {
        if (method.name === 'basic.ack') this.confirmed = Math.max(this.confirmed, method.deliveryTag);
      }
      return this.confirmed >= marker;
    });
  }

  async close(): Promise<void> {
    const client = await this.client;
    await client?.call(CHANNEL, 'queue.delete', { queue: this.queue });
    await client?.close();
  }

  private async declare(): Promise<WireClient> {
    const client = await WireClient.open(this.url);
    await client.call(CHANNEL, 'channel.open');
    await client.call(CHANNEL, 'confirm.select');
    client.send(CHANNEL, 'queue.declare', { queue: this.queue, durable: true, arguments: this.queueArguments });
    await client.expect(CHANNEL, 'queue.declare-ok');
    return client;
  }
}
