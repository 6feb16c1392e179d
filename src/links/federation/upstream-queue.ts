import { BrokerError } from '../../message/errors.ts';
import { EMPTY_TABLE, field, tableOf } from '../../message/field.ts';
import type { BindingDefinition } from '../../storage/catalog/definitions.ts';
import type { Attempt } from '../attempt.ts';
import { type End, type Source, withoutAckTimeout } from '../ends/end.ts';
import type { Forwarder } from '../forwarder.ts';
import { fitted } from './names.ts';
import type { Upstream } from './upstreams.ts';

export const INTERNAL_PURPOSE = { 'x-internal-purpose': field.string('federation') };
const EMPTY_CHECK_MS = 100;

export function isPreconditionFailure(error: unknown): boolean {
  return error instanceof BrokerError && error.kind === 'PRECONDITION_FAILED';
}

export interface UpstreamEnds {
  /** Consumes, and is paused while the downstream takes nothing. */
  readonly source: Source;
  /** Declares and binds. */
  readonly control: End;
}

/**
 * The queue at the upstream in which an exchange's messages wait for its link. A queue's arguments cannot change, so
 * new settings need a new queue. Meanwhile an interim queue collects what arrives, and no message is deleted.
 */
export class UpstreamQueue {
  private readonly interimName: string;
  private hasOldSettings = false;
  private consumed: string | undefined = undefined;

  constructor(
    readonly name: string,
    private readonly attempt: Attempt,
    private readonly upstream: Upstream,
    private readonly ends: UpstreamEnds,
    private readonly forwarder: Forwarder,
  ) {
    this.interimName = fitted(`${name} (interim)`);
  }

  /** Declares it if it is missing, and starts to consume. */
  async open(): Promise<void> {
    try {
      await this.declare(this.name);
    } catch (error) {
      if (!isPreconditionFailure(error) || !(await this.ends.control.findQueue(this.name))) throw error;
      this.hasOldSettings = true;
    }
    await this.consume(this.name);
  }

  bindTo(exchange: string): Promise<void> {
    return this.ends.control.bind(bindingOf(exchange, this.name));
  }

  /** Replaces a queue that has old settings, or finishes a replacement that was cut short. */
  async renew(exchange: string): Promise<void> {
    const { name, interimName } = this;
    const { control } = this.ends;
    if (this.hasOldSettings) {
      if (!(await control.findQueue(interimName))) await this.declare(interimName);
      await this.replace(name, interimName, exchange);
      await this.declare(name);
      this.hasOldSettings = false;
    }
    if (await control.findQueue(interimName)) await this.replace(interimName, name, exchange);
    await this.consume(name);
  }

  /** Returns how many messages it has. Call it once the source is closed, so that all of them are ready. */
  async countMessages(): Promise<number> {
    const queues = await Promise.all([this.name, this.interimName].map((name) => this.ends.control.findQueue(name)));
    return queues.reduce((count, queue) => count + (queue?.messageCount ?? 0), 0);
  }

  async delete(): Promise<void> {
    for (const name of [this.name, this.interimName]) await this.ends.control.deleteQueue(name);
  }

  private async declare(name: string): Promise<void> {
    const { expiresMs, messageTtlMs, queueType } = this.upstream;
    const given = tableOf({
      ...(expiresMs !== undefined && { 'x-expires': field.long(expiresMs) }),
      ...(messageTtlMs !== undefined && { 'x-message-ttl': field.long(messageTtlMs) }),
      ...INTERNAL_PURPOSE,
      'x-queue-type': field.string(queueType),
    });
    await this.ends.control.declareQueue({
      name,
      durable: true,
      exclusive: false,
      autoDelete: false,
      arguments: given,
    });
  }

  /** With undefined, it only stops consuming. */
  private async consume(queue: string | undefined): Promise<void> {
    const { source } = this.ends;
    const { prefetch, ackMode, queueType } = this.upstream;
    const { onMessage } = this.forwarder;
    if (queue === this.consumed) return;
    if (this.consumed !== undefined) await source.cancel();
    this.consumed = queue;
    if (queue === undefined) return;
    const isQuorum = queueType === 'quorum' && queue === this.name && !this.hasOldSettings;
    const given = isQuorum ? withoutAckTimeout(EMPTY_TABLE) : EMPTY_TABLE;
    await source.consume({ queue, prefetch, noAck: ackMode === 'no-ack', arguments: given, onMessage });
  }

  /** Leads the exchange's messages to the new queue, forwards all that the old one has, and deletes it. */
  private async replace(oldQueue: string, newQueue: string, exchange: string): Promise<void> {
    const { forwarder } = this;
    const { control } = this.ends;
    const isEmpty = async (): Promise<boolean> => !(await control.findQueue(oldQueue))?.messageCount;
    const isUnused = async (): Promise<boolean> => {
      const status = await control.findQueue(oldQueue);
      return !status?.messageCount && !status?.consumerCount;
    };
    await control.bind(bindingOf(exchange, newQueue));
    await control.unbind(bindingOf(exchange, oldQueue));
    // The consumer of an earlier attempt, whose connection was cut, may still hold messages and give them back.
    do {
      await this.consume(oldQueue);
      await this.until(isEmpty);
      await this.consume(undefined);
      await this.until(async () => forwarder.forwardedCount === forwarder.takenCount);
    } while (!(await isUnused()));
    await control.deleteQueue(oldQueue);
  }

  private async until(isDone: () => Promise<boolean>): Promise<void> {
    do await this.attempt.sleep(EMPTY_CHECK_MS);
    while (!(await isDone()));
  }
}

function bindingOf(source: string, destination: string): BindingDefinition {
  return { source, destinationKind: 'queue', destination, routingKey: '', arguments: EMPTY_TABLE };
}
