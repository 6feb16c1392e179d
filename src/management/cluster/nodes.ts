// Calls from one node's API to another's.
import type { IncomingMessage } from 'node:http';
import { OPERATOR, type User } from '../../auth/user.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { type NodeRequest, type NodeResponse, Unreachable } from '../../cluster/node-transport.ts';
import type { Broker } from '../../core/broker/broker.ts';
import { parseExactJson } from '../../message/exact-json.ts';
import { errorText } from '../../runtime/startup-error.ts';
import { HttpError, unavailable } from '../errors.ts';

/** Names the user on whose behalf a request is forwarded. Without it, the request is the operator's. */
const USER_HEADER = 'x-leveret-user';
/** The status from a node that does not own the vhost, or does not know the user yet. That node has changed nothing. */
const MISDIRECTED = 421;
const OWNER_TIMEOUT_MS = 300_000;
const POLL_TIMEOUT_MS = 10_000;

export type ForwardedRequest = Omit<NodeRequest, 'timeoutMs'>;

export const misdirected = (): HttpError => new HttpError(MISDIRECTED, 'misdirected', 'Ask again');
export const jsonOf = <Json>({ body }: NodeResponse): Json => parseExactJson(body.toString()) as Json;

export function onBehalfOf({ reference, isOperator }: User): Record<string, string> {
  return isOperator ? {} : { [USER_HEADER]: Buffer.from(JSON.stringify(reference)).toString('base64') };
}

/** Trusts the header, so it is only for requests over the node transport, which nothing but a node can use. */
export function userNamedIn({ headers }: IncomingMessage, { users, logins }: Broker): User {
  const named = headers[USER_HEADER];
  const user =
    named === undefined ? OPERATOR : logins.find(JSON.parse(Buffer.from(String(named), 'base64').toString()), users);
  if (!user) throw misdirected();
  return user;
}

/**
 * Forwards a request to the vhost's owner, waiting through a takeover. Returns undefined if the vhost is on this node,
 * or deleted. `beforeAsking` may throw to give up.
 */
export function askOwner(
  { owners, transport }: Cluster,
  vhost: string,
  forwarded: ForwardedRequest,
  beforeAsking?: () => void,
): Promise<NodeResponse | undefined> {
  return owners.reach(vhost, async ({ address, closeWithLease }) => {
    beforeAsking?.();
    const answer = await transport
      .ask(address, { ...forwarded, timeoutMs: OWNER_TIMEOUT_MS, onSocket: closeWithLease })
      .catch((error) => {
        if (error instanceof Unreachable) return undefined;
        throw unavailable(`The owner of vhost '${vhost}' did not answer: ${errorText(error)}`);
      });
    return answer?.status === MISDIRECTED ? undefined : answer;
  });
}

export function askSelf({ transport }: Cluster, forwarded: ForwardedRequest): Promise<NodeResponse> {
  return transport.ask(transport.ownAddress, { ...forwarded, timeoutMs: OWNER_TIMEOUT_MS });
}

/** This node's answer comes first. As in RabbitMQ, a node that does not answer is left out. */
export async function askAll(
  cluster: Cluster,
  forwarded: ForwardedRequest,
): Promise<[NodeResponse, ...NodeResponse[]]> {
  const ask = (address: string) =>
    cluster.transport.ask(address, { ...forwarded, timeoutMs: POLL_TIMEOUT_MS }).catch(() => []);
  const [own, ...others] = await Promise.all([
    askSelf(cluster, forwarded),
    ...cluster.others.map(({ address }) => ask(address)),
  ]);
  return [own, ...others.flat().filter(({ status }) => status !== MISDIRECTED)];
}

export function responseOf({ status, headers, body }: NodeResponse): Response {
  const kept = ['content-type', 'location'].flatMap((name) => (headers[name] ? [[name, String(headers[name])]] : []));
  return new Response(body.length > 0 ? body : null, { status, headers: Object.fromEntries(kept) });
}
