// What the links of exchanges and of queues share: publishing what they receive in their own vhost.
import type { PositionName } from '../../core/broker/link-parameters.ts';
import { EMPTY_TABLE, type FieldTable } from '../../message/field.ts';
import { propertiesOf } from '../../message/message.ts';
import { parseAmqpUri } from '../../protocols/amqp091/client/uri.ts';
import type { Attempt } from '../attempt.ts';
import type { End, LinkMessage, Source } from '../ends/end.ts';
import type { Forwarder, ForwardOptions } from '../forwarder.ts';
import { withLinkProperties } from '../headers.ts';
import { obstacleOf } from '../obstacles.ts';
import { guardReturns } from '../return-guard.ts';
import type { Upstream } from './upstreams.ts';

export interface Downstream extends Pick<ForwardOptions, 'mayPublish'> {
  /** Where the link stores what it knows of returned messages. */
  readonly place: PositionName;
  readonly exchange: string;
  /** If it is given, it is the routing key, and a message that does not reach it is kept. */
  readonly queue?: string;
  /** Returns a message's headers after the hop, or undefined if it must not cross. */
  headersAfter(headers: FieldTable, message: LinkMessage, redelivered: boolean): FieldTable | undefined;
}

/**
 * Returns the forwarder, and the source to consume through. A local end that fails is replaced, and gets the messages
 * that were held, so that they are not requeued.
 */
export async function forwarderTo(
  attempt: Attempt,
  upstreamEnd: End,
  { uris, ackMode, trustsUserId }: Upstream,
  { place, exchange, queue, headersAfter, mayPublish }: Downstream,
): Promise<{ forwarder: Forwarder; source: Source }> {
  const key = JSON.stringify(uris.map(({ shown }) => shown));
  const source = guardReturns(attempt, upstreamEnd, { ackMode, key, place });
  const forwarder = attempt.forwarder({
    source,
    ackMode,
    keepsUnroutable: queue !== undefined,
    mayPublish,
    convert(message, redelivered) {
      const properties = propertiesOf(message);
      properties.headers = headersAfter(properties.headers ?? EMPTY_TABLE, message, redelivered);
      if (!properties.headers) return undefined;
      // An AMQP 1.0 message's own sections would still name the user.
      const sections = trustsUserId || properties.userId === undefined ? message.sections : undefined;
      if (!trustsUserId) properties.userId = undefined;
      const readdressed = { ...message, exchange, routingKey: queue ?? message.routingKey };
      return { ...withLinkProperties(readdressed, properties), sections };
    },
  });
  const open = async (): Promise<void> => {
    const end = await attempt.open([parseAmqpUri(`amqp:///${encodeURIComponent(place.vhost)}`)]);
    forwarder.setDestination(end);
    attempt.details = () => ({
      src_uri: upstreamEnd.uri,
      local_connection: attempt.connectionName,
      forwarded: forwarder.forwardedCount,
      obstacle: obstacleOf(forwarder, end),
    });
    void end.ended.then((cause) => cause && attempt.recover(cause, open));
  };
  await open();
  return { forwarder, source };
}
