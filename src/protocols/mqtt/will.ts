import type { IConnectPacket } from 'mqtt-packet';
import { Undecided, untilDecided } from '../../auth/undecided.ts';
import type { Broker } from '../../core/broker/broker.ts';
import { MAX_TTL_MS, type Submission } from '../../message/admission.ts';
import { BrokerError } from '../../message/errors.ts';
import { field } from '../../message/field.ts';
import { Reader } from '../../message/reader.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import type { Client } from './client.ts';
import type { MessageProperties } from './codec/message-properties.ts';
import { MqttError, Reason } from './codec/reasons.ts';
import { amqpPropertiesOf, envelopeOf, factsOf, submissionIn, ttlMsOf } from './conversion.ts';
import { envelopeFor } from './publisher.ts';
import { lastingArguments, willQueueNameOf } from './session-queues.ts';
import { withSilentSession } from './silent-session.ts';

/** A delayed will must die before its queue expires. */
const EXPIRY_MARGIN_MS = 5;

type OpenChannel = Pick<Client, 'session' | 'channel'>;

/** The message that is published for a client that goes without saying so. */
export class Will {
  delaySeconds: number;
  private readonly routingKey: string;
  private readonly payload: Buffer;
  private wasAllowedAtConnect = false;

  /** Throws if the will is invalid. Permissions are checked when it is published. */
  constructor(
    private readonly client: Client,
    private readonly given: NonNullable<IConnectPacket['will']>,
    private readonly properties: MessageProperties | undefined,
  ) {
    if (given.qos === 2 && client.version === 5) throw new MqttError(Reason.qosNotSupported, 'a will has QoS 2');
    this.routingKey = client.topics.routingKeyOf(given.topic);
    this.payload = Buffer.from(given.payload);
    this.delaySeconds = properties?.willDelaySeconds ?? 0;
  }

  /** A stop cannot wait for a login service, so it goes by what the service says now. */
  async askInAdvance(): Promise<void> {
    const { id, session, settings } = this.client;
    const { access } = session;
    const check = (): boolean => {
      access.check('write', 'exchange', settings.exchange);
      access.checkTopic('write', settings.exchange, this.routingKey);
      if (this.delaySeconds === 0) return true;
      for (const right of ['configure', 'read'] as const) access.check(right, 'queue', willQueueNameOf(id));
      access.check('write', 'exchange', '');
      return true;
    };
    this.wasAllowedAtConnect = await untilDecided(check).catch(() => false);
  }

  /**
   * Publishes it now, or has it wait if both its delay and the session go on. `isBack` tells whether the client has
   * connected again. A login back end may answer only after the session has ended, and another session is then used.
   */
  publish(broker: Broker, sessionExpirySeconds: number, isBack: () => boolean): void {
    const { session } = this.client;
    const waits = this.delaySeconds > 0 && sessionExpirySeconds > 0;
    const act = (open: OpenChannel): void => {
      if (!waits) submit(open, this.forNow());
      else if (!isBack()) this.schedule(open, sessionExpirySeconds);
    };
    const report = (error: unknown): void => {
      if (!(error instanceof BrokerError)) throw error;
      session.logger.warn({ peer: session.info.peer.name, cause: error.detail }, 'A will was not published');
    };
    try {
      this.withKnownRights(() => act(this.client));
    } catch (error) {
      if (!(error instanceof Undecided)) report(error);
      else
        inBackground(session.logger, untilDecided(() => withSilentSession(broker, session, act), error).catch(report));
    }
  }

  /** At a stop, the answers from the CONNECT stand in for those that the login no longer remembers. */
  private withKnownRights(act: () => void): void {
    const { access, vhost } = this.client.session;
    try {
      act();
    } catch (error) {
      if (!(error instanceof Undecided) || vhost.isOpen || !this.wasAllowedAtConnect) throw error;
      access.asPreapproved(act);
    }
  }

  private forNow(): Submission {
    const { client, given } = this;
    const envelope = envelopeFor(client, given.qos ? 1 : 0, given.retain === true, this.properties);
    return submissionIn(client.settings.exchange, this.routingKey, envelope, new Reader(this.payload), true);
  }

  /** As in RabbitMQ, the will waits in a durable queue of its own, and is dead-lettered to its topic. */
  private schedule(open: OpenChannel, sessionExpirySeconds: number): void {
    const { id, settings } = this.client;
    const { access, declaring, vhost } = open.session;
    const name = willQueueNameOf(id);
    const given = lastingArguments(this.client, sessionExpirySeconds, 0)
      .set('x-dead-letter-exchange', field.string(settings.exchange))
      .set('x-dead-letter-routing-key', field.string(this.routingKey));
    access.checkTopic('write', settings.exchange, this.routingKey);
    access.check('write', 'exchange', '');
    void declaring.declareQueue(
      { name, durable: true, exclusive: false, autoDelete: false, arguments: given },
      { isWaiting: () => true },
    );
    // A vhost that is closing has already stopped its other queues' timers.
    if (!vhost.isOpen) vhost.anyQueue(name).stop();

    const delayMs = Math.min(
      1000 * this.delaySeconds,
      Math.min(1000 * sessionExpirySeconds, MAX_TTL_MS) - EXPIRY_MARGIN_MS,
    );
    const properties = amqpPropertiesOf(this.client, 1, this.properties);
    const facts = factsOf(this.given.retain === true && settings.retains, this.properties);
    const envelope = envelopeOf(
      { ...properties, expiration: String(delayMs) },
      { ...facts, delayedWill: { ttlMs: ttlMsOf(this.properties) } },
    );
    submit(open, submissionIn('', name, envelope, new Reader(this.payload), true));
  }
}

/** There is no later moment for a will, so it is taken even if the store is behind. */
function submit({ session, channel }: OpenChannel, submission: Submission): void {
  session.vhost.scheduler.atomically(() => channel.publish(submission, false));
}
