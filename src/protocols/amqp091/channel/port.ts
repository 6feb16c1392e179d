import type { Access } from '../../../auth/access.ts';
import type { ConfirmFaults } from '../../../core/broker/confirm-faults.ts';
import type { Settings } from '../../../core/broker/settings.ts';
import type { Pending } from '../../../core/queue/delivery-loop.ts';
import type { Peer } from '../../../core/session/peer.ts';
import type { Caller } from '../../../core/vhost/caller.ts';
import type { VirtualHost } from '../../../core/vhost/vhost.ts';
import type { Content } from '../../../message/content.ts';
import type { Counter } from '../../../runtime/counter.ts';
import type { Logger } from '../../../runtime/logger.ts';
import type { Method } from '../codec/generated/protocol.ts';
import type { Outbox } from '../outbox.ts';

/** What the channels of one connection share. */
export interface Client extends Caller {
  readonly vhost: VirtualHost;
  readonly settings: Settings;
  readonly logger: Logger;
  readonly outbox: Outbox;
  readonly access: Access;
  readonly peer: Peer;
  readonly confirmFaults: ConfirmFaults | undefined;
  readonly wantsCancelNotice: boolean;
  /** Set by every publish, for flow control to look at and clear. */
  hasPublished: boolean;
}

/** A channel's way to its client. */
export interface Port {
  readonly number: number;
  readonly client: Client;
  readonly counter: Counter;
  /** False once the channel is closed, which may happen while a method waits. */
  readonly isOpen: boolean;
  send(method: Method, content?: Content): void;
  /** For an error that no method caused. */
  fail(error: Error): void;
}

/** A method that must wait for the store returns a promise, and holds back its own channel until that settles. */
export type { Pending };

/** Sends a reply once every change so far is synced. */
export function replyWhenSynced(port: Port, reply: Method): Pending {
  const { journal } = port.client.vhost;
  if (!journal.isSynced(journal.ticket)) return journal.synced().then(() => port.send(reply));
  port.send(reply);
  return undefined;
}
