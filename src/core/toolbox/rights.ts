// What a user needs to take messages from a queue, and to put them straight into another.
import type { Access } from '../../auth/access.ts';
import { untilDecided } from '../../auth/undecided.ts';
import type { Message } from '../../message/message.ts';
import type { Queue } from '../queue/queue.ts';
import type { VirtualHost } from '../vhost/vhost.ts';

/** Returns the user's present rights, and throws once the login is no longer good. Call it again after each wait. */
export type Authorize = () => Access;

export type Address = Pick<Message, 'exchange' | 'routingKey'>;

/** Throws as a `basic.get` on a new connection would: without the permission, or for an exclusive queue. */
export function readableQueue(vhost: VirtualHost, name: string, access: Access): Queue {
  return vhost.queueForReading(name, { access, exclusiveQueues: new Set() });
}

/** The user must be able to publish to the queue by its name, and to bind it, since its messages keep their exchange. */
export function writableQueue(vhost: VirtualHost, name: string, access: Access): Queue {
  access.check('write', 'exchange', '');
  access.check('write', 'queue', name);
  return vhost.queue(name, { access, exclusiveQueues: new Set() });
}

/** For an address that a client has made up: a message must not pose as one from an exchange that is closed to the user. */
export function checkAddress(vhost: VirtualHost, { exchange, routingKey }: Address, access: Access): void {
  access.check('write', 'exchange', exchange);
  // As for a publish, keys count only at a topic exchange. One that is gone may have been one.
  if ((vhost.exchanges.get(exchange)?.definition.type ?? 'topic') === 'topic')
    access.checkTopic('write', exchange, routingKey);
}

/** Runs a check once the login back end has answered all that it asks. */
export function withRights<Result>(authorize: Authorize, check: (access: Access) => Result): Promise<Awaited<Result>> {
  return untilDecided(() => check(authorize()));
}
