import { stringOf } from '../../message/field.ts';
import type { Queue } from '../queue/queue.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { Channel } from './channel.ts';
import type { Delivery } from './deliveries.ts';
import { Session } from './session.ts';

/** Who has an unacknowledged message. */
export interface Holder {
  /** Undefined for a get. */
  readonly consumerTag: string | undefined;
  /** A cancelled consumer's deliveries stay with its channel. */
  readonly isCancelled: boolean;
  /** Whether the client has answered, in a transaction that it has not committed. */
  readonly awaitsCommit: boolean;
  readonly channel: number;
  /** The name by which logs and the API know the connection. */
  readonly connection: string;
  /** The name that the client gave its connection. */
  readonly connectionName: string | undefined;
  readonly user: string;
  readonly sinceMs: number;
}

/**
 * The first search for holders covers this many sequence numbers on each side. Each later one covers `factor` times
 * more.
 */
const REACH = { first: 4096, factor: 8 };

/**
 * The holders of some of a classic or quorum queue's unacknowledged messages, by their entries' sequence numbers. It
 * reads what the vhost's channels keep for acknowledgements anyway, so it takes time for each of their deliveries.
 */
export function holdersOf(
  { clients }: VirtualHost,
  queue: Queue,
  isWanted: (seq: number) => boolean,
): Map<number, Holder> {
  const holders = new Map<number, Holder>();
  for (const client of clients) {
    if (holders.size >= queue.unacked.count) break;
    for (const channel of client instanceof Session ? client.channels : []) {
      const note = (deliveries: readonly Delivery[], awaitsCommit: boolean): void => {
        for (const delivery of deliveries) {
          const { seq } = delivery.entry;
          if (delivery.queue === queue && isWanted(seq)) holders.set(seq, holderOf(channel, delivery, awaitsCommit));
        }
      };
      note(channel.deliveries.unanswered, false);
      for (const { answered } of channel.uncommitted) note(answered, true);
    }
  }
  return holders;
}

/**
 * Finds the holders of one page's messages in a few searches of growing range, and not in one search for each message.
 */
export function holderFinder(vhost: VirtualHost, queue: Queue): (seq: number) => Holder | undefined {
  let [middle, reach] = [0, 0];
  let holders = new Map<number, Holder>();
  const isNear = (seq: number): boolean => Math.abs(seq - middle) < reach;
  return (seq) => {
    if (!isNear(seq)) {
      [middle, reach] = [seq, REACH.factor * reach || REACH.first];
      holders = holdersOf(vhost, queue, isNear);
    }
    return holders.get(seq);
  };
}

export function holderOf(channel: Channel, { recipient, deliveredAtMs }: Delivery, awaitsCommit: boolean): Holder {
  const { info, access } = channel.session;
  return {
    consumerTag: recipient?.tag,
    isCancelled: recipient !== undefined && channel.consuming.subscriptions.get(recipient.tag) !== recipient,
    awaitsCommit,
    channel: channel.number,
    connection: info.peer.name,
    connectionName: stringOf(info.clientProperties.get('connection_name')),
    user: access.user.name,
    sinceMs: deliveredAtMs,
  };
}
