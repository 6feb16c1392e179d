// Calls from one node's API to another's.
import type { IncomingMessage } from 'node:http';
import { OPERATOR, type User } from '../../auth/user.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { type Answer, type Question, Unreachable } from '../../cluster/node-transport.ts';
import type { Broker } from '../../core/broker/broker.ts';
import { errorText } from '../../runtime/startup-error.ts';
import { HttpError, unavailable } from '../errors.ts';

/** On whose behalf. Without it, the operator's. */
const USER_HEADER = 'x-leveret-user';
/** From a node that does not own the vhost, or does not know the user yet. It has done nothing. */
const MISDIRECTED = 421;
const OWNER_TIMEOUT_MS = 300_000;
const POLL_TIMEOUT_MS = 10_000;

export type ForwardedRequest = Omit<Question, 'timeoutMs'>;

export const misdirected = (): HttpError => new HttpError(MISDIRECTED, 'misdirected', 'Ask again');
export const jsonOf = <Json>({ body }: Answer): Json => JSON.parse(body.toString());

export function onBehalfOf({ name, isOperator }: User): Record<string, string> {
  return isOperator ? {} : { [USER_HEADER]: Buffer.from(JSON.stringify(name)).toString('base64') };
}

/** Only for a request that came over the hop, which no one but a node can use. */
export function userNamedIn({ headers }: IncomingMessage, { users }: Broker): User {
  const named = headers[USER_HEADER];
  const user = named === undefined ? OPERATOR : users.find(JSON.parse(Buffer.from(String(named), 'base64').toString()));
  if (!user) throw misdirected();
  return user;
}

/** Waits through a takeover. Nothing if the vhost is on this node, or gone. `beforeAsking` may throw to give up. */
export function askOwner(
  { owners, transport }: Cluster,
  vhost: string,
  forwarded: ForwardedRequest,
  beforeAsking?: () => void,
): Promise<Answer | undefined> {
  return owners.reach(vhost, async ({ address, tie }) => {
    beforeAsking?.();
    const answer = await transport
      .ask(address, { ...forwarded, timeoutMs: OWNER_TIMEOUT_MS, onSocket: tie })
      .catch((error) => {
        if (error instanceof Unreachable) return undefined;
        throw unavailable(`The owner of vhost '${vhost}' did not answer: ${errorText(error)}`);
      });
    return answer?.status === MISDIRECTED ? undefined : answer;
  });
}

export function askSelf({ transport }: Cluster, forwarded: ForwardedRequest): Promise<Answer> {
  return transport.ask(transport.ownAddress, { ...forwarded, timeoutMs: OWNER_TIMEOUT_MS });
}

/** This node's answer comes first. As in RabbitMQ, a node that does not answer is left out. */
export async function askAll(cluster: Cluster, forwarded: ForwardedRequest): Promise<[Answer, ...Answer[]]> {
  const ask = (address: string) =>
    cluster.transport.ask(address, { ...forwarded, timeoutMs: POLL_TIMEOUT_MS }).catch(() => []);
  const [own, ...others] = await Promise.all([
    askSelf(cluster, forwarded),
    ...cluster.others.map(({ address }) => ask(address)),
  ]);
  return [own, ...others.flat().filter(({ status }) => status !== MISDIRECTED)];
}

export function responseOf({ status, headers, body }: Answer): Response {
  const kept = ['content-type', 'location'].flatMap((name) => (headers[name] ? [[name, String(headers[name])]] : []));
  return new Response(body.length > 0 ? body : null, { status, headers: Object.fromEntries(kept) });
}
