// Writes the audit log's line for each request that changes something.
import { BrokerError } from '../message/errors.ts';
import { audit } from '../runtime/audit.ts';
import type { ApiRequest, Route } from './api-request.ts';

type Json = Record<string, unknown>;

/** The routes that are not a GET, and still are no administrative change. */
const UNAUDITED =
  /\/(publish|check-publish|definitions-check|explain|search)$|^\/consequences\/|^\/dev\/(?!reset|clear-messages)/;
/** These write their own lines, on the node that does the work, because only it knows the counts. */
const SELF_AUDITED = /^\/(import|jobs)\/:vhost$|\/export$/;

/** Only these fields of a body are shown, so that a new route's secret is left out unless someone lists it here. */
const SHOWN_FIELDS = [
  ...['tags', 'users', 'configure', 'write', 'read', 'exchange', 'pattern', 'definition', 'priority', 'apply-to'],
  ...['name', 'description', 'default_queue_type', 'tracing', 'enabled', 'vhost', 'type', 'durable', 'routing_key'],
  ...['id', 'offset', 'count', 'ackmode'],
];
const MAX_FIELD_CHARS = 4096;

/** Runs the request, and logs it if it took effect. */
export async function audited(request: ApiRequest, route: Route, run: () => Promise<unknown>): Promise<unknown> {
  const [verb, path] = route;
  if (verb === 'GET' || UNAUDITED.test(path) || SELF_AUDITED.test(path)) return run();
  const before = verb === 'DELETE' ? contentsOf(request) : undefined;
  const log = (outcome: object | undefined): void => {
    const details = { ...shownFieldsOf(request, path), ...before, ...request.auditDetails, ...outcome };
    // A get that requeues changes nothing. On any other route, a stray `ackmode` must not suppress the line.
    if (path.endsWith('/get') && 'ackmode' in details && String(details.ackmode).endsWith('requeue_true')) return;
    auditHere(request, `${verb} ${path}`, details);
  };
  try {
    const result = await run();
    const status = result instanceof Response ? result.status : 200;
    if (status < 300) log(undefined);
    else if (status === 503) log({ outcome: 'unknown' });
    return result;
  } catch (error) {
    if (mayBeInForce(error)) log({ outcome: 'unknown' });
    else if (request.isPartlyDone) log({ outcome: 'partial' });
    throw error;
  }
}

export function auditHere({ broker, user, client, hono }: ApiRequest, action: string, details: object): void {
  audit(broker.logger, { user: user.name, ...client, action, target: hono.req.param(), details });
}

/** Whether the answer is 503. The change may then be in force, and only not stored yet. */
export function mayBeInForce(error: unknown): boolean {
  return error instanceof BrokerError ? error.kind === 'CONNECTION_FORCED' : Object(error).status === 503;
}

/** What a queue holds before it is purged or deleted, if it is on this node. */
function contentsOf(request: ApiRequest): object | undefined {
  const { vhost = '', queue = '', group } = request.hono.req.param() as Record<string, string | undefined>;
  const found = group === undefined ? request.broker.vhosts.find(vhost)?.queues.get(queue) : undefined;
  return found && { messages: found.readyCount };
}

function shownFieldsOf(request: ApiRequest, path: string): Json {
  if (path.startsWith('/definitions')) return {};
  const body = bodyOf(request);
  // A parameter's value may be a URL with a password, while a limit's is a number.
  const names = path.includes('-limits/') ? [...SHOWN_FIELDS, 'value'] : SHOWN_FIELDS;
  const shown = names.filter((name) => Object.hasOwn(body, name)).map((name) => [name, shortened(body[name])]);
  const setsPassword = path.startsWith('/users/') && ('password' in body || 'password_hash' in body);
  return { ...Object.fromEntries(shown), ...(setsPassword && { setsPassword }) };
}

function bodyOf(request: ApiRequest): Json {
  try {
    return request.json() as Json;
  } catch {
    // A route that takes no body does not check it.
    return {};
  }
}

function shortened(value: unknown): unknown {
  try {
    const json = JSON.stringify(value);
    return json.length > MAX_FIELD_CHARS ? `${json.slice(0, MAX_FIELD_CHARS)}…` : value;
  } catch {
    return '(nested too deeply to show)';
  }
}
