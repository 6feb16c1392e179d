// What nodes ask of each other beside the HTTP API. A question and its answer are JSON.
import type { RequestListener } from 'node:http';
import { json } from 'node:stream/consumers';
import type { CommonSettings } from './node.ts';
import type { NodeTransport } from './node-transport.ts';
import type { PendingAdmission } from './user-counts.ts';

const PREFIX = '/cluster/';
const TIMEOUT_MS = 2000;

export interface Calls {
  /** Makes the node read the cluster's state from the database now. */
  catchUp(nothing: null): Promise<null>;
  flushImport(id: string): Promise<boolean>;
  countBefore(admission: PendingAdmission): Promise<number>;
  commonSettings(nothing: null): Promise<CommonSettings>;
}

type NodeRequest<Name extends keyof Calls> = Parameters<Calls[Name]>[0];
type Result<Name extends keyof Calls> = Awaited<ReturnType<Calls[Name]>>;

/** Resolves with undefined if the node does not answer in time. */
export async function callNode<Name extends keyof Calls>(
  transport: NodeTransport,
  address: string,
  name: Name,
  question: NodeRequest<Name>,
): Promise<Result<Name> | undefined> {
  const line = { method: 'POST', path: PREFIX + name, body: JSON.stringify(question), timeoutMs: TIMEOUT_MS };
  const answer = await transport.ask(address, line).catch(() => undefined);
  return answer?.status === 200 ? JSON.parse(answer.body.toString()) : undefined;
}

/** Any other request goes to `otherwise`. */
export function serveCalls(calls: Calls, otherwise: RequestListener): RequestListener {
  const byPath = new Map<unknown, (question: never) => Promise<unknown>>(
    Object.entries(calls).map(([name, call]) => [PREFIX + name, call]),
  );
  return (request, response) => {
    const call = byPath.get(request.url);
    if (!call) return otherwise(request, response);
    json(request)
      .then(async (question) => response.end(JSON.stringify(await call(question as never))))
      .catch(() => response.destroy());
  };
}
