// A broker under comparison, with the connections through which runs watch it and tidy it.
import { field, tableOf } from '../../src/message/field.ts';
import { WireClient } from '../wire-client.ts';
import { Marker } from './marker.ts';

export class Target {
  private readonly idleObservers: WireClient[] = [];
  private readonly quorumMarker: Marker;
  private readonly streamMarker: Marker;

  constructor(readonly url: string) {
    this.quorumMarker = new Marker(
      url,
      tableOf({ 'x-queue-type': field.string('quorum'), 'x-max-length': field.long(1) }),
    );
    this.streamMarker = new Marker(url, tableOf({ 'x-queue-type': field.string('stream') }));
  }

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
  flushQuorumLog(): Promise<void> {
    return this.quorumMarker.pass();
  }

  /**
   * Waits for a write to a stream of our own. Nothing goes through a stream's writer without leaving a message, so
   * this proves nothing about the others. But their writes began earlier, and are slowed by whatever slows this one.
   */
  outlastStreamWrites(): Promise<void> {
    return this.streamMarker.pass();
  }

  async close(): Promise<void> {
    await Promise.all(
      [this.quorumMarker, this.streamMarker, ...this.idleObservers.splice(0)].map((open) => open.close()),
    );
  }
}
