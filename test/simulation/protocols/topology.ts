// The vhosts, queues, shovels and messages of the protocols' scenario.
import { hashPassword } from '../../../src/auth/passwords.ts';
import { FULL_RIGHTS } from '../../../src/auth/user.ts';
import { ownerOf } from '../../../src/core/broker/link-parameters.ts';
import { field, tableOf } from '../../../src/message/field.ts';
import { Actor } from '../actor.ts';
import type { Run } from '../run.ts';

/** The user of every client and shovel. */
export const LOGIN = { username: 'ann', password: 'secret' };
export const EXCHANGE = 'amq.topic';
/** The vhost that is deleted and made again. */
export const FAR = 'far';
const VHOSTS = ['/', FAR];
/** The client id of the MQTT session that lasts. */
export const SUBSCRIBER = 'subscriber';

export interface Place {
  readonly vhost: string;
  readonly queue: string;
  readonly type?: 'quorum';
}

/**
 * The queues that a message passes, by its routing key. The first is bound to the exchange, a shovel leads from there to
 * the second if there is one, and consumers take from the last.
 */
export const ROUTES = {
  here: [{ vhost: '/', queue: 'here' }],
  there: [{ vhost: FAR, queue: 'there' }],
  session: [{ vhost: '/', queue: `mqtt-subscription-${SUBSCRIBER}qos1` }],
  wills: [{ vhost: '/', queue: 'wills' }],
  within: [
    { vhost: '/', queue: 'within-source' },
    { vhost: '/', queue: 'within' },
  ],
  out: [
    { vhost: '/', queue: 'out-source', type: 'quorum' },
    { vhost: FAR, queue: 'out' },
  ],
  back: [
    { vhost: FAR, queue: 'back-source' },
    { vhost: '/', queue: 'back' },
  ],
} satisfies Record<string, Place[]>;

export type Key = keyof typeof ROUTES;
export const KEYS = Object.keys(ROUTES) as Key[];
export const PLACES: Place[] = Object.values(ROUTES).flat();
export const endOf = (key: Key) => ROUTES[key].at(-1) as Place;
export const keyBoundTo = (place: Place) => KEYS.find((key) => ROUTES[key][0] === place);

/** Gives the user every right, and makes what is missing, all in one batch. */
export function declareAll(run: Run): void {
  const { users, vhosts, linkParameters } = run.broker;
  const { username: name, password } = LOGIN;
  if (!users.find(name)) users.put({ name, password: hashPassword(password, 'sha256'), tags: [], limits: {} });
  for (const vhost of VHOSTS) {
    vhosts.add(vhost);
    users.permit({ user: name, vhost, ...FULL_RIGHTS });
  }
  for (const key of KEYS) {
    const [source, destination] = ROUTES[key] as Place[];
    for (const place of ROUTES[key]) declareQueue(run, place);
    if (!destination || linkParameters.find(source.vhost, 'shovel', key)) continue;
    const value = { ...shovelEnd('src', source), ...shovelEnd('dest', destination), 'src-prefetch-count': 5 };
    linkParameters.put({
      vhost: source.vhost,
      component: 'shovel',
      name: key,
      value,
      owner: ownerOf(users.find(name)),
    });
  }
}

export function declareQueue(run: Run, place: Place): void {
  const { vhost, queue, type } = place;
  if (run.broker.vhost(vhost).queues.has(queue)) return;
  const actor = new Actor(run, undefined, vhost);
  const given = tableOf(type ? { 'x-queue-type': field.string(type) } : {});
  actor.do('queue.declare', { queue, durable: true, arguments: given, nowait: true });
  const routingKey = keyBoundTo(place);
  if (routingKey) actor.do('queue.bind', { queue, exchange: EXCHANGE, routingKey, nowait: true });
  actor.close();
}

const shovelEnd = (side: 'src' | 'dest', { vhost, queue }: Place) => ({
  [`${side}-uri`]: `amqp:///${encodeURIComponent(vhost)}`,
  [`${side}-queue`]: queue,
});
