// Carries out SUBSCRIBE and UNSUBSCRIBE, a filter at a time and in turns.
import type { ISubscribePacket, IUnsubscribePacket } from 'mqtt-packet';
import { untilDecided } from '../../auth/undecided.ts';
import { BrokerError, connectionForced } from '../../message/errors.ts';
import type { Client } from './client.ts';
import { numberIn } from './codec/control-packets.ts';
import { MqttError, malformed, Reason } from './codec/reasons.ts';
import { isUnauthorized } from './publisher.ts';
import type { Subscriptions } from './subscriptions.ts';

/** In the scheduler's units. */
const FILTER_UNITS = 20;

export interface SubscribeResult {
  /** For each filter, the QoS that is granted, or a failure. */
  readonly codes: number[];
  /** The binding keys whose retained messages are to be sent. */
  readonly retainedKeys: string[];
  /** As in RabbitMQ, most failures close the connection after the SUBACK, and the filters after them are not tried. */
  fatal?: BrokerError;
}

export async function subscribe(
  client: Client,
  subscriptions: Subscriptions,
  packet: ISubscribePacket,
): Promise<SubscribeResult> {
  const { topics, version, settings } = client;
  if (packet.subscriptions.length === 0) throw malformed('a SUBSCRIBE has no filter');
  const id = numberIn(packet.properties, 'subscriptionIdentifier', 1);
  const result: SubscribeResult = { codes: [], retainedKeys: [] };
  for (const { topic, qos: asked, nl = false, rap = false, rh = 0 } of packet.subscriptions) {
    const options = { qos: asked === 0 ? 0 : 1, noLocal: nl, retainAsPublished: rap, retainHandling: rh, id } as const;
    try {
      if (result.fatal) throw result.fatal;
      const key = topics.bindingKeyOf(topic);
      const isNew = await inTurn(client, () => subscriptions.add(key, options));
      if (rh === 0 || (rh === 1 && isNew)) result.retainedKeys.push(key);
      result.codes.push(options.qos);
    } catch (error) {
      if (!(error instanceof BrokerError)) throw error;
      const reason = reasonOf(error);
      const isHarmless =
        reason === Reason.topicFilterInvalid ||
        (reason === Reason.notAuthorized && !settings.disconnectsIfUnauthorized);
      if (!isHarmless) result.fatal = error;
      result.codes.push(version === 5 ? reason : Reason.unspecifiedError);
    }
  }
  await untilStored(client);
  return result;
}

/** Resolves with a reason code for each filter. */
export async function unsubscribe(
  client: Client,
  subscriptions: Subscriptions,
  packet: IUnsubscribePacket,
): Promise<number[]> {
  if (packet.unsubscriptions.length === 0) throw malformed('an UNSUBSCRIBE has no filter');
  const codes: number[] = [];
  for (const filter of packet.unsubscriptions) {
    try {
      const existed = await inTurn(client, () => subscriptions.remove(client.topics.keyOf(filter)));
      codes.push(existed ? Reason.success : Reason.noSubscriptionExisted);
    } catch (error) {
      if (!(error instanceof BrokerError)) throw error;
      codes.push(reasonOf(error));
    }
  }
  await untilStored(client);
  return codes;
}

function reasonOf(error: BrokerError): Reason {
  if (error instanceof MqttError) return error.reason;
  return isUnauthorized(error) ? Reason.notAuthorized : Reason.unspecifiedError;
}

export async function inTurn<Result>({ session, channel }: Client, step: () => Result): Promise<Result> {
  const { scheduler } = session.vhost;
  if (scheduler.isSpent) await new Promise<void>((resume) => scheduler.defer({ resume }));
  scheduler.spend(FILTER_UNITS);
  return untilDecided(() => {
    if (!channel.isOpen || !session.vhost.isOpen) throw connectionForced('the connection is closing');
    return step();
  });
}

/** Only a session that lasts has anything to store. */
function untilStored({ session, channel }: Client): Promise<void> | undefined {
  const lasts = [...channel.consuming.subscriptions.values()].some(({ queue }) => queue.definition.durable);
  return lasts ? session.vhost.journal.synced() : undefined;
}
