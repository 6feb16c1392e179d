import { isDeepStrictEqual } from 'node:util';
import { subjectOf } from '../../auth/rights.ts';
import type { LinkParameter, PositionName } from '../../core/broker/link-parameters.ts';
import type { QueueStatus } from '../../core/session/declaring.ts';
import { notFound } from '../../message/errors.ts';
import { EMPTY_TABLE } from '../../message/field.ts';
import type { Attempt } from '../attempt.ts';
import { type End, withoutAckTimeout } from '../ends/end.ts';
import type { Forwarder } from '../forwarder.ts';
import { OBSTACLES, obstacleOf } from '../obstacles.ts';
import { guardReturns } from '../return-guard.ts';
import { type Converter, converterFor } from './converter.ts';
import { type EndDefinition, type ShovelDefinition, sourceKeyOf } from './definition.ts';
import { StreamPosition } from './stream-position.ts';

/** What a shovel's earlier attempts tell the next. */
export interface History {
  /** So that a reconnect does not start the count of `src-delete-after` again. */
  forwarded: number;
}

/**
 * One attempt of a shovel. It lasts as long as its source: a destination that fails is replaced, and gets the messages
 * that were held. They would otherwise be requeued at each try, until a delivery limit dropped them.
 */
export class Shovel {
  private source!: End;
  private destination!: End;
  private forwarder!: Forwarder;
  private convert!: Converter;
  private limit: number | undefined;
  private isDeleting = false;
  private hasWarned = false;

  constructor(
    private readonly attempt: Attempt,
    private readonly parameter: LinkParameter,
    private readonly definition: ShovelDefinition,
    private readonly history: History,
  ) {}

  async start(): Promise<void> {
    const { attempt, definition, history } = this;
    const { deleteAfter, prefetch } = definition;
    this.source = await attempt.connect(definition.source.uris).catch(blame('source'));
    const destination = await this.openDestination();
    const { queue, messageCount } = await this.prepareSource();
    if (deleteAfter !== 'never')
      this.limit = deleteAfter === 'queue-length' ? messageCount : Math.max(0, deleteAfter - history.forwarded);
    // Without acknowledgements, the source would send more than the limit, and those would be lost.
    const ackMode = definition.ackMode === 'no-ack' && this.limit !== undefined ? 'on-publish' : definition.ackMode;
    const position = new StreamPosition(attempt, this.parameter, definition, this.source);
    const source = guardReturns(attempt, position, { ackMode, key: sourceKeyOf(definition), place: this.guardPlace });
    const forwarder = attempt.forwarder({
      source,
      ackMode,
      // Between two exchanges a shovel is one more subscriber, and what no one wants is dropped as by any exchange.
      keepsUnroutable: definition.source.queue !== undefined || definition.destination.queue !== undefined,
      limit: this.limit,
      convert: (message) => this.convert(message),
      onLimit: () => this.deleteItself(),
      onUnroutable: () => this.onUnroutable(),
    });
    this.forwarder = forwarder;
    this.use(destination);
    attempt.details = () => this.details;
    void attempt.ended.then(() => {
      history.forwarded += forwarder.forwardedCount;
    });
    if (this.limit === 0) return this.deleteItself();
    const { onMessage } = forwarder;
    await source.consume({
      queue,
      prefetch,
      noAck: ackMode === 'no-ack',
      arguments: definition.consumerArguments,
      onMessage,
    });
  }

  /** An older store may have a copy in the place of a stream's position. */
  private get guardPlace(): PositionName {
    const { attempt, parameter } = this;
    const isEarlier = 'copy' in Object(attempt.broker.linkParameters.positionOf(parameter));
    return isEarlier ? parameter : { ...parameter, part: 'returns' };
  }

  private get details(): Record<string, unknown> {
    const { source, destination, forwarder, definition, limit } = this;
    const { forwardedCount, takenCount, pendingCount, obstacle } = forwarder;
    const left = (count: number): number | string => (limit === undefined ? 'unlimited' : limit - count);
    const { blockedFor } = destination;
    return {
      pending: pendingCount,
      remaining: left(forwardedCount),
      remaining_unacked: left(takenCount),
      forwarded: forwardedCount,
      // As in RabbitMQ, an end of the protocol `local` shows no URI.
      src_uri: definition.source.protocol === 'local' ? '' : source.uri,
      dest_uri: definition.destination.protocol === 'local' ? '' : destination.uri,
      blocked_status: blockedFor !== undefined ? 'blocked' : obstacle ? 'flow' : 'running',
      obstacle: obstacleOf(forwarder, destination),
    };
  }

  private async prepareSource(): Promise<QueueStatus> {
    const { source: end, definition } = this;
    const { exchange, exchangeKey: routingKey = '' } = definition.source;
    if (exchange === undefined) return ensureQueue(end, definition.source);
    const temporary = { name: '', durable: false, exclusive: true, autoDelete: false, arguments: EMPTY_TABLE };
    // A timeout would delete the queue with all that waits in it. A broker that refuses the argument has no such timeout.
    const status = await end
      .declareQueue({ ...temporary, arguments: withoutAckTimeout(EMPTY_TABLE) })
      .catch(() => end.declareQueue(temporary));
    const destination = status.queue;
    await end.bind({ source: exchange, destinationKind: 'queue', destination, routingKey, arguments: EMPTY_TABLE });
    return status;
  }

  private async openDestination(): Promise<End> {
    const { destination } = this.definition;
    const { uris, queue, exchange } = destination;
    const end = await this.attempt.open(uris).catch(blame('destination'));
    try {
      if (queue !== undefined) await ensureQueue(end, destination);
      else if (exchange && !(await end.hasExchange(exchange)))
        throw notFound(`no ${subjectOf('exchange', exchange, end.vhost)}`);
      return end;
    } catch (error) {
      await end.close();
      throw error;
    }
  }

  private use(destination: End): void {
    const { attempt, parameter, definition, source } = this;
    const uris = { source: source.uri, destination: destination.uri };
    this.destination = destination;
    this.convert = converterFor(attempt.broker, parameter, definition, uris);
    this.forwarder.setDestination(destination);
    // While the attempt goes on, only `onUnroutable` closes the destination without a cause.
    void destination.ended.then((cause = new Error(`the queue '${definition.destination.queue}' is gone`)) =>
      attempt.recover(cause, async () => this.use(await this.openDestination())),
    );
  }

  private onUnroutable(): void {
    const { name, vhost } = this.parameter;
    if (this.definition.destination.queue !== undefined) {
      // The queue was deleted. Connecting again declares it, and keeps the messages in order.
      void this.destination.close();
    } else if (!this.hasWarned) {
      this.hasWarned = true;
      this.attempt.broker.logger.warn({ vhost, link: name, cause: OBSTACLES.unroutable }, 'A shovel is held up');
    }
  }

  /** The supervisor then stops the shovel, as for any parameter that is deleted. */
  private deleteItself(): void {
    const { attempt, parameter } = this;
    const { linkParameters } = attempt.broker;
    const { vhost, component, name } = parameter;
    if (this.isDeleting) return;
    this.isDeleting = true;
    const remove = (): Promise<void> =>
      attempt.changeCatalog(async () => {
        if (isDeepStrictEqual(linkParameters.find(vhost, component, name), parameter)) linkParameters.delete(parameter);
      });
    void remove().catch((error) => attempt.recover(error, remove));
  }
}

/** A queue that exists is used as it is, whatever its arguments. */
async function ensureQueue(end: End, definition: EndDefinition): Promise<QueueStatus> {
  const { queue: name = '', queueArguments, isPredeclared } = definition;
  const found = await end.findQueue(name);
  if (found) return found;
  if (isPredeclared) throw notFound(`no ${subjectOf('queue', name, end.vhost)}`);
  return end.declareQueue({ name, durable: true, exclusive: false, autoDelete: false, arguments: queueArguments });
}

const blame =
  (side: string) =>
  ({ message }: Error): never => {
    throw new Error(`failed to connect to ${side}: ${message}`);
  };
