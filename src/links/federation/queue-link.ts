import type { PositionName } from '../../core/broker/link-parameters.ts';
import type { Size } from '../../core/queue/length-limit.ts';
import type { WorkQueue } from '../../core/queue/work-queue.ts';
import { field, tableOf } from '../../message/field.ts';
import type { Attempt } from '../attempt.ts';
import type { EndConsumer, Source } from '../ends/end.ts';
import type { Forwarder } from '../forwarder.ts';
import { forwarderTo } from './downstream.ts';
import { headersAfterQueueHop } from './headers.ts';
import { fitted } from './names.ts';
import type { Upstream } from './upstreams.ts';

/** The upstream's own consumers come first, and a link's consumer does not make a further link pull. */
const LINK_ARGUMENTS = tableOf({ 'x-priority': field.long(-1) });

/** One attempt of a federated queue's link. It consumes at the upstream only while the local queue needs messages. */
export class QueueLink {
  private source!: Source;
  private consumer!: EndConsumer;
  private forwarder!: Forwarder;
  private isPulling = false;
  private isSwitching = false;

  constructor(
    private readonly attempt: Attempt,
    private readonly place: PositionName,
    private readonly queue: WorkQueue,
    private readonly upstream: Upstream,
  ) {}

  private get needsMessages(): boolean {
    const { queue } = this;
    return !queue.isStopped && queue.readyCount === 0 && queue.consumers.hasRoomAtPriority(0);
  }

  async start(): Promise<void> {
    const { attempt, place, queue, upstream } = this;
    const { prefetch, ackMode, consumerTag, queue: name = queue.name } = upstream;
    const end = await attempt.connect(upstream.uris);
    if (!(await end.findQueue(name))) await end.declareQueue({ ...queue.definition, name, exclusive: false });
    const hop = { uri: end.uri, name: queue.name };
    const { forwarder, source } = await forwarderTo(attempt, end, upstream, {
      place,
      exchange: '',
      queue: queue.name,
      mayPublish: (unanswered) => this.dropsNothingFor(unanswered),
      headersAfter: (headers, message, redelivered) => headersAfterQueueHop(headers, hop, message, redelivered),
    });
    const [tag, noAck] = [fitted(consumerTag), ackMode === 'no-ack'];
    const { onMessage } = forwarder;
    this.forwarder = forwarder;
    this.source = source;
    this.consumer = { queue: name, tag, prefetch, noAck, arguments: LINK_ARGUMENTS, onMessage };
    queue.advanceListeners ??= new Set();
    queue.advanceListeners.add(this);
    attempt.onOver(() => queue.advanceListeners?.delete(this));
    await this.followDemand();
  }

  onAdvanced(): void {
    if (this.forwarder.pendingCount > 0) this.forwarder.onRoom();
    if (this.isSwitching || this.needsMessages === this.isPulling) return;
    this.followDemand().catch((error) => this.attempt.fail(error));
  }

  /** A whole prefetch is on its way when the link pauses, and that must not push messages out of a short queue. */
  private dropsNothingFor(unanswered: Size): boolean {
    const { queue } = this;
    if (!queue.settings.dropHeadAbove || queue.hasRoomFor(unanswered)) return true;
    // A message that is above the limit by itself can still go straight to a consumer.
    const isAlone = unanswered.count === 1 && queue.readyCount === 0;
    const { active, all } = queue.consumers;
    return (
      isAlone && (active ? [active] : [...all]).some(({ prefetch, unacked }) => prefetch === 0 || unacked < prefetch)
    );
  }

  private async followDemand(): Promise<void> {
    this.isSwitching = true;
    // The queue may be in the middle of a step.
    await undefined;
    while (this.needsMessages !== this.isPulling && !this.attempt.isOver) {
      this.isPulling = !this.isPulling;
      await (this.isPulling ? this.source.consume(this.consumer) : this.source.cancel());
    }
    this.isSwitching = false;
  }
}
