// A broker under comparison, with the connections through which runs watch it and tidy it.
import { field, tableOf } from '../../src/codec/field.ts';
import { WireClient } from '../wire-client.ts';
import { uniquePrefix } from './names.ts';

const LOG_CHANNEL = 1;

export class Target {
  private readonly idleObservers: WireClient[] = [];
  private readonly markerQueue = `${uniquePrefix()}marker`;
  private markerClient: Promise<WireClient> | undefined;
  private markersSent = 0;
  private markersConfirmed = 0;

  constructor(readonly url: string) {}

  /** A connection that no program touches. They are reused because RabbitMQ is slow to open one. */
  async borrowObserver(): Promise<WireClient> {
    return this.idleObservers.pop() ?? WireClient.open(this.url);
  }

  returnObserver(observer: WireClient): void {
    this.idleObservers.push(observer);
  }

  /**
   * Waits until quorum queues have written all that they have been asked to. Their counts are read without going
   * through their log, and no method goes through it without an effect. But a node's quorum queues share one
   * write-ahead log, so a confirm from a queue of our own means that all earlier entries are written too.
   */
  async flushQuorumLog(): Promise<void> {
    this.markerClient ??= this.declareMarkerQueue();
    const client = await this.markerClient;
    const marker = ++this.markersSent;
    client.publish(LOG_CHANNEL, { routingKey: this.markerQueue }, '');
    await client.until(() => {
      for (const { method } of client.inbox.splice(0)) {
        if (method.name === 'basic.ack') this.markersConfirmed = Math.max(this.markersConfirmed, method.deliveryTag);
      }
      return this.markersConfirmed >= marker;
    });
  }

  async close(): Promise<void> {
    const client = await this.markerClient;
    await client?.call(LOG_CHANNEL, 'queue.delete', { queue: this.markerQueue });
    await Promise.all([client, ...this.idleObservers.splice(0)].map((open) => open?.close()));
  }

  private async declareMarkerQueue(): Promise<WireClient> {
    const client = await WireClient.open(this.url);
    const table = tableOf({ 'x-queue-type': field.string('quorum'), 'x-max-length': field.long(1) });
    await client.call(LOG_CHANNEL, 'channel.open');
    await client.call(LOG_CHANNEL, 'confirm.select');
    client.send(LOG_CHANNEL, 'queue.declare', { queue: this.markerQueue, durable: true, arguments: table });
    await client.expect(LOG_CHANNEL, 'queue.declare-ok');
    return client;
  }
}
