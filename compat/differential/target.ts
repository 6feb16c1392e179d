// A broker under comparison, with the connections that runs use to observe it and clean up.
import { DEFAULT_VERSION_NAME, type VersionName } from '../../src/core/version/versions.ts';
import { field, tableOf } from '../../src/message/field.ts';
import { WireClient } from '../wire-client.ts';
import { MarkerQueue } from './marker-queue.ts';

export class Target {
  private readonly idleObservers: WireClient[] = [];
  private readonly quorumMarker: MarkerQueue;
  private readonly streamMarker: MarkerQueue;

  constructor(
    readonly url: string,
    readonly version: VersionName = DEFAULT_VERSION_NAME,
  ) {
    this.quorumMarker = new MarkerQueue(
      url,
      tableOf({ 'x-queue-type': field.string('quorum'), 'x-max-length': field.long(1) }),
    );
    this.streamMarker = new MarkerQueue(url, tableOf({ 'x-queue-type': field.string('stream') }));
  }

  /** Returns a connection that no program touches. Connections are reused because RabbitMQ is slow to open one. */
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
    return this.quorumMarker.publishAndConfirm();
  }

  /**
   * Waits for a write to a separate stream. This proves nothing about the program's streams, whose writers cannot be
   * probed without leaving a message. But their writes began earlier, and whatever slows them also slows this one.
   */
  awaitStreamWrite(): Promise<void> {
    return this.streamMarker.publishAndConfirm();
  }

  async close(): Promise<void> {
    await Promise.all(
      [this.quorumMarker, this.streamMarker, ...this.idleObservers.splice(0)].map((open) => open.close()),
    );
  }
}
