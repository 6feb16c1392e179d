import type { Access } from '../../auth/access.ts';
import { untilDecided } from '../../auth/undecided.ts';
import type { Queue } from '../../core/queue/queue.ts';
import { MAX_TTL_MS } from '../../message/admission.ts';
import { BrokerError } from '../../message/errors.ts';
import { EMPTY_TABLE, type Field, field, integerOf } from '../../message/field.ts';
import { MAX_SHORTSTR_BYTES } from '../../message/text.ts';
import type { Client } from './client.ts';
import type { Qos } from './codec/primitives.ts';
import { MqttError, Reason } from './codec/reasons.ts';

const queueNameOf = (clientId: string, qos: Qos): string => `mqtt-subscription-${clientId}qos${qos}`;
export const willQueueNameOf = (clientId: string): string => `mqtt-will-${clientId}`;

export const MAX_CLIENT_ID_BYTES = MAX_SHORTSTR_BYTES - queueNameOf('', 0).length;
export const CONSUMER_TAGS = ['mqtt-qos0', 'mqtt'] as const;

const QOS0_BACKLOG_BYTES = 16 * 1024 * 1024;
const QOS_LEVELS = [0, 1] as const;
const UNCONDITIONALLY = { ifUnused: false, ifEmpty: false };

/** A takeover deletes a session's exclusive queues, and publishes or cancels its will. Throws unless the user could too. */
export function checkMayEndSession(access: Access, clientId: string): void {
  for (const qos of QOS_LEVELS) access.check('configure', 'queue', queueNameOf(clientId, qos));
  access.check('configure', 'queue', willQueueNameOf(clientId));
}

/** Undefined for a session that never expires. */
const expiresMsOf = (seconds: number): number | undefined =>
  seconds === Infinity ? undefined : Math.min(1000 * seconds, MAX_TTL_MS);

/**
 * An MQTT session is, as in RabbitMQ, a queue for each QoS that it has subscribed with, and their bindings. A session
 * that lasts has durable queues with `x-expires`. Any other has exclusive ones.
 */
export class SessionQueues {
  /** The stored queues that the client has told to end with its connection. */
  private ending: Queue[] = [];

  constructor(
    private readonly client: Client,
    /** `Infinity` means never. */
    public expirySeconds: number,
  ) {}

  nameOf(qos: Qos): string {
    return queueNameOf(this.client.id, qos);
  }

  find(qos: Qos): Queue | undefined {
    const queue = this.client.session.vhost.queues.get(this.nameOf(qos));
    return queue?.definition.exclusive && !this.client.session.exclusiveQueues.has(queue) ? undefined : queue;
  }

  /** Cancels a will that is waiting, and resumes or discards an earlier session. Resolves with whether it resumed one. */
  async open(cleanStart: boolean): Promise<boolean> {
    const { session, id } = this.client;
    await this.delete(willQueueNameOf(id));
    const stored = QOS_LEVELS.filter((qos) => this.find(qos));
    for (const qos of stored) {
      if (cleanStart) await this.delete(this.nameOf(qos));
      else await untilDecided(() => this.consume(qos));
    }
    if (cleanStart || stored.length === 0) return false;
    if (await untilDecided(() => this.setExpiry(this.expirySeconds))) await session.vhost.journal.synced();
    return true;
  }

  /** Declares the queue if there is none. A durable one is safe once the journal is next synced. */
  ensure(qos: Qos): void {
    if (this.find(qos)) return;
    const lasts = this.expirySeconds > 0;
    const definition = { name: this.nameOf(qos), durable: lasts, exclusive: !lasts, autoDelete: false };
    try {
      const given = lasts ? lastingArguments(this.client, this.expirySeconds, qos) : this.passingArguments(qos);
      void this.client.session.declaring.declareQueue({ ...definition, arguments: given }, this);
    } catch (error) {
      // The arguments are valid, so only a limit on queues can fail this way.
      const isLimit = error instanceof BrokerError && error.kind === 'PRECONDITION_FAILED';
      throw isLimit ? new MqttError(Reason.quotaExceeded, error.detail) : error;
    }
  }

  consume(qos: Qos): void {
    const { consuming, isOpen } = this.client.channel;
    const consumerTag = CONSUMER_TAGS[qos];
    if (!isOpen || consuming.subscriptions.has(consumerTag)) return;
    consuming.consume({
      queue: this.nameOf(qos),
      consumerTag,
      noAck: qos === 0,
      exclusive: false,
      arguments: EMPTY_TABLE,
    });
  }

  /** Returns whether there is a change to store. A change takes the right to configure the queues, as deleting them does. */
  setExpiry(seconds: number): boolean {
    if (!this.isWaiting()) return false;
    const { access, vhost } = this.client.session;
    // `x-expires` cannot be 0. It matters only after a crash, because `close` deletes such a queue.
    const expiresMs = seconds === 0 ? 1 : expiresMsOf(seconds);
    const queues = this.consumedDurable;
    const changing = queues.filter(({ definition }) => integerOf(definition.arguments.get('x-expires')) !== expiresMs);
    for (const { name } of changing) access.check('configure', 'queue', name);
    this.expirySeconds = seconds;
    this.ending = seconds === 0 ? queues : [];
    return changing.map((queue) => vhost.rules.setQueueExpiry(queue, expiresMs)).includes(true);
  }

  close(): void {
    const { queues, rules } = this.client.session.vhost;
    for (const queue of this.ending) if (queues.get(queue.name) === queue) rules.deleteQueue(queue, UNCONDITIONALLY);
  }

  isWaiting(): boolean {
    return this.client.channel.isOpen;
  }

  private get consumedDurable(): Queue[] {
    const consumed = [...this.client.channel.consuming.subscriptions.values()].map(({ queue }) => queue);
    return consumed.filter(({ definition }) => definition.durable);
  }

  /** A QoS 0 subscriber that falls behind loses its oldest messages, and so holds no publisher up. */
  private passingArguments(qos: Qos): Map<string, Field> {
    const { maxQos0Backlog, maxPacketBytes } = this.client.settings;
    if (qos > 0 || maxQos0Backlog === 0) return new Map();
    return new Map([
      ['x-max-length', field.long(maxQos0Backlog)],
      ['x-max-length-bytes', field.long(Math.max(maxPacketBytes, QOS0_BACKLOG_BYTES))],
    ]);
  }

  private async delete(name: string): Promise<void> {
    const { vhost, declaring } = this.client.session;
    if (!vhost.queues.has(name)) return;
    await untilDecided(() => (this.isWaiting() ? declaring.deleteQueue(name, UNCONDITIONALLY, this) : undefined));
    await vhost.journal.synced();
  }
}

/** The vhost's default queue type does not apply, since it may be one that cannot expire. */
export function lastingArguments(
  { session, settings }: Pick<Client, 'session' | 'settings'>,
  expirySeconds: number,
  qos: Qos,
): Map<string, Field> {
  const given = new Map<string, Field>();
  const type = qos === 1 ? settings.durableQueueType : 'classic';
  const expiresMs = expiresMsOf(expirySeconds);
  if (type !== 'classic' || session.vhost.defaultQueueType !== 'classic') given.set('x-queue-type', field.string(type));
  if (expiresMs !== undefined) given.set('x-expires', field.long(expiresMs));
  return given;
}
