import Denque from 'denque';
import { Undecided } from '../../auth/undecided.ts';
import type { PublishResult } from '../../core/session/publishing.ts';
import type { Submission } from '../../message/admission.ts';
import { BrokerError } from '../../message/errors.ts';
import type { Reader } from '../../message/reader.ts';
import type { Client } from './client.ts';
import type { MessageProperties } from './codec/message-properties.ts';
import type { Qos } from './codec/primitives.ts';
import { type IncomingPublish, writePuback } from './codec/publish.ts';
import { MqttError, Reason } from './codec/reasons.ts';
import { amqpPropertiesOf, bareEnvelope, type Envelope, envelopeOf, factsOf, submissionIn } from './conversion.ts';
import type { MqttRouting } from './routing.ts';

const PACKET_IDS = 0x10000;

/** Publishes what a client sends, and answers each message of QoS 1 once it is safe. */
export class Publisher {
  /** For each publish that waits for its confirm: its reason code times `PACKET_IDS`, plus its packet id. */
  private readonly unanswered = new Denque<number>();
  private aliases: Map<number, string> | undefined = undefined;

  constructor(
    private readonly client: Client,
    private readonly routing: MqttRouting,
  ) {
    client.channel.publishing.routing = routing;
    client.channel.startConfirming();
  }

  /** The reader is at the payload. Returns false if nothing was done, and the packet must be given again later. */
  publish(packet: IncomingPublish, payload: Reader): boolean {
    const { version, settings, topics } = this.client;
    if (packet.qos === 2 && version === 5) throw new MqttError(Reason.qosNotSupported, 'QoS 2 is not supported');
    const qos = packet.qos === 0 ? 0 : 1;
    const routingKey = topics.routingKeyOf(this.topicOf(packet));
    const envelope = envelopeFor(this.client, qos, packet.retain, packet.properties);
    const result = this.submit(
      submissionIn(settings.exchange, routingKey, envelope, payload, qos === 0),
      packet.packetId,
    );
    if (result === 'later') return false;
    if (qos === 0 || result === 'unauthorized') return true;
    const reason = this.routing.foundSubscribers ? Reason.success : Reason.noMatchingSubscribers;
    this.unanswered.push(reason * PACKET_IDS + packet.packetId);
    if (this.unanswered.length >= PACKET_IDS) this.pauseUntilSynced();
    return true;
  }

  /** Before version 5, a refusal can only be told by leaving the PUBACK out. */
  confirm(count: number, isAccepted: boolean): void {
    for (let left = count; left > 0; left--) {
      const entry = this.unanswered.shift() as number;
      if (isAccepted) this.answer(entry % PACKET_IDS, Math.floor(entry / PACKET_IDS) as Reason);
      else if (this.client.version === 5) this.answer(entry % PACKET_IDS, Reason.implementationSpecificError);
    }
  }

  /** For a client that reuses packet ids. Messages that reach no queue fill no batch, so nothing else would stop it. */
  private pauseUntilSynced(): void {
    const { flow, vhost } = this.client.session;
    if (!flow.isYielding) flow.waitFor(vhost.journal.synced());
  }

  private submit(submission: Submission, packetId: number): PublishResult | 'unauthorized' {
    const { channel, settings, session } = this.client;
    try {
      return channel.publish(submission, false);
    } catch (error) {
      if (!isUnauthorized(error) || settings.disconnectsIfUnauthorized) throw error;
      session.logger.debug({ peer: session.info.peer.name, cause: error.detail }, 'An MQTT publish was refused');
      if (packetId !== 0) this.answer(packetId, Reason.notAuthorized);
      return 'unauthorized';
    }
  }

  private answer(packetId: number, reason: Reason): void {
    const { output, version } = this.client;
    writePuback(output.frames.writer, packetId, reason, version);
    output.schedule();
  }

  private topicOf({ topic, properties }: IncomingPublish): string {
    const alias = properties?.topicAlias;
    if (alias === undefined) return topic;
    const { topicAliasMaximum } = this.client.settings;
    if (alias === 0 || alias > topicAliasMaximum)
      throw new MqttError(Reason.topicAliasInvalid, `the topic alias ${alias} is not from 1 to ${topicAliasMaximum}`);
    this.aliases ??= new Map();
    if (topic !== '') this.aliases.set(alias, topic);
    const known = this.aliases.get(alias);
    if (known === undefined) throw new MqttError(Reason.protocolError, `the topic alias ${alias} has not been set`);
    return known;
  }
}

export function isUnauthorized(error: unknown): error is BrokerError {
  return error instanceof BrokerError && error.kind === 'ACCESS_REFUSED' && !(error instanceof Undecided);
}

export function envelopeFor(client: Client, qos: Qos, retain: boolean, given: MessageProperties | undefined): Envelope {
  const { addsClientIdHeader, retains } = client.settings;
  if (!given && !retain && !addsClientIdHeader) return bareEnvelope(qos);
  return envelopeOf(amqpPropertiesOf(client, qos, given), factsOf(retain && retains, given));
}
