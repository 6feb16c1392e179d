import { Access } from '../../auth/access.ts';
import { Grant, type Permission, User } from '../../auth/user.ts';
import { inTurns } from '../../runtime/turns.ts';
import type { Broker } from '../broker/broker.ts';
import type { Queue } from '../queue/queue.ts';
import type { Channel } from '../session/channel.ts';
import type { Session } from '../session/session.ts';
import type { Destination } from '../vhost/bindings.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { Disconnection, PermissionConsequences, RightChange, UserConsequences } from './answers.ts';
import { addTo, linkSampleOf, sampleOf, subjectFor } from './samples.ts';

const RIGHTS = ['configure', 'write', 'read'] as const;

const channelsOf = (sessions: Session[]): Channel[] => sessions.flatMap(({ channels }) => [...channels]);
const queuesReadBy = ({ consuming }: Channel): Queue[] =>
  [...consuming.subscriptions.values()].map(({ queue }) => queue);

/** What other permissions in a vhost would change for a user. Without `permission`, they are revoked. */
export async function permissionConsequences(
  broker: Broker,
  vhost: VirtualHost,
  user: User,
  permission: Permission | undefined,
): Promise<PermissionConsequences> {
  const draft = new User(user.account);
  if (permission) draft.grants.set(vhost.name, new Grant(permission));
  const [before, after] = [new Access(user, vhost.name), new Access(draft, vhost.name)];
  const noChange = (): RightChange => ({ allows: sampleOf(), gains: sampleOf(), loses: sampleOf() });
  const rights = { configure: noChange(), write: noChange(), read: noChange() };
  const compare = (thing: Destination): void => {
    const subject = subjectFor(thing);
    for (const right of RIGHTS) {
      const [was, is] = [before, after].map((access) => access.allows(right, subject.kind, subject.name));
      if (is) addTo(rights[right].allows, subject);
      if (is !== was) addTo(is ? rights[right].gains : rights[right].loses, subject);
    }
  };
  for (const things of [vhost.queues.values(), vhost.exchanges.values()])
    await inTurns(broker.clocks.turn, things, compare);

  const sessions = broker.clients.remoteSessions.filter(
    (session) => session.vhost === vhost && session.access.user.hasPermissionsOf(user),
  );
  const isRefused = ({ name }: Queue): boolean => !after.allows('read', 'queue', name);
  return {
    rights,
    closed_channels: permission ? channelsOf(sessions).filter((one) => queuesReadBy(one).some(isRefused)).length : 0,
    disconnection: !permission && sessions.length > 0 ? disconnectionOf(vhost, sessions) : null,
  };
}

/** What deleting a user would end. The connections are only those of this node. */
export function userConsequences({ clients, linkParameters }: Broker, user: User): UserConsequences {
  const byVhost = new Map<VirtualHost, Session[]>();
  for (const session of clients.remoteSessions) {
    if (session.access.user.stored === user && !byVhost.get(session.vhost)?.push(session))
      byVhost.set(session.vhost, [session]);
  }
  return {
    disconnections: [...byVhost].map(([vhost, sessions]) => disconnectionOf(vhost, sessions)),
    links: linkSampleOf(linkParameters.ownedBy(user.name)),
  };
}

function disconnectionOf(vhost: VirtualHost, sessions: Session[]): Disconnection {
  const channels = channelsOf(sessions);
  const consumed = channels.flatMap(queuesReadBy);
  const consumersLeft = new Map<Queue, number>();
  for (const queue of consumed) consumersLeft.set(queue, (consumersLeft.get(queue) ?? queue.consumerCount) - 1);
  const unused = consumed.filter((queue) => queue.definition.autoDelete && consumersLeft.get(queue) === 0);
  const deleted = [...new Set([...sessions.flatMap(({ exclusiveQueues }) => [...exclusiveQueues]), ...unused])];
  return {
    vhost: vhost.name,
    connections: sessions.length,
    consumers: consumed.length,
    unacked: channels.reduce((sum, { deliveries }) => sum + deliveries.unackedCount, 0),
    deleted_queues: sampleOf(deleted.map(subjectFor)),
    messages: deleted.reduce((sum, { messageCount }) => sum + messageCount, 0),
  };
}
