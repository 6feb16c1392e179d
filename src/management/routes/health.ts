import { randomUUID, X509Certificate } from 'node:crypto';
import { submissionOf } from '../../message/admission.ts';
import { EMPTY_TABLE } from '../../message/field.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { badRequest } from '../errors.ts';
import { DAY_MS } from '../history.ts';
import { alarmViews } from '../views/alarms.ts';
import { protocolOf } from '../views/node.ts';

const UNITS_MS = new Map([
  ['days', DAY_MS],
  ['weeks', 7 * DAY_MS],
  ['months', 30 * DAY_MS],
  ['years', 365 * DAY_MS],
]);
const PROTOCOL_ALIASES = new Map([
  ['amqp091', 'amqp'],
  ['amqp0-9-1', 'amqp'],
  ['amqps', 'amqp/ssl'],
  ['mqtts', 'mqtt/ssl'],
  ['stomps', 'stomp/ssl'],
  ['web-mqtt', 'http/web-mqtt'],
  ['web-stomp', 'http/web-stomp'],
  ['management', 'http'],
  ['prometheus', 'http/prometheus'],
]);

/** The answer to a health check. With a reason, the check has failed. */
function checkResult(request: ApiRequest, reason: string | false | undefined, details: object = {}): Response {
  return request.hono.json(
    reason ? { status: 'failed', reason, ...details } : { status: 'ok', ...details },
    reason ? 503 : 200,
  );
}

function portListener(request: ApiRequest): Response {
  if (!/^\d+$/.test(request.param('port'))) throw badRequest('Invalid port');
  const port = Number(request.param('port'));
  const ports = request.context.listeners.map((listener) => listener.port);
  return ports.includes(port)
    ? checkResult(request, false, { port })
    : checkResult(request, 'No active listener', { missing: port, ports });
}

function protocolListener(request: ApiRequest): Response {
  const protocols = [...new Set(request.context.listeners.map(protocolOf))];
  const wanted = request.param('protocols').toLowerCase().split(',');
  const missing = wanted.filter((name) => !protocols.includes(PROTOCOL_ALIASES.get(name) ?? name));
  return missing.length > 0
    ? checkResult(request, 'No active listener', { missing, protocols })
    : checkResult(request, false, { protocols });
}

function certificateExpiration(request: ApiRequest): Response {
  const unitMs = UNITS_MS.get(request.param('unit'));
  if (!unitMs || !/^\d+$/.test(request.param('within')))
    throw badRequest('Give a number, and days, weeks, months or years');
  const horizonMs = request.broker.clocks.message.nowMs() + Number(request.param('within')) * unitMs;
  const expired = request.context.listeners
    .filter(({ tls }) => tls && Date.parse(new X509Certificate(tls.cert).validTo) < horizonMs)
    .map((listener) => ({ protocol: protocolOf(listener), port: listener.port }));
  return expired.length > 0 ? checkResult(request, 'Certificates expiring', { expired }) : checkResult(request, false);
}

function vhostsRunning(request: ApiRequest): Response {
  const down = request
    .overseenVhosts()
    .filter(({ name, isOpen }) => !isOpen && !request.context.cluster?.owners.nameOf(name));
  const details = down.length > 0 ? { 'virtual-hosts': down.map(({ name }) => name) } : {};
  return checkResult(request, down.length > 0 && 'Some virtual hosts are down', details);
}

/** Sends a message through an exclusive queue, which is deleted with the session. */
async function aliveness(request: ApiRequest): Promise<Response> {
  request.vhost();
  const problem = request.broker.checkHealth();
  if (problem) return checkResult(request, problem);
  const cameBack = await request.inSession(async (client) => {
    const name = `aliveness-test-${randomUUID()}`;
    const definition = { name, durable: false, exclusive: true, autoDelete: false, arguments: EMPTY_TABLE };
    await client.declare((declaring, requester) => declaring.declareQueue(definition, requester));
    await client.publish(submissionOf('', name, {}, Buffer.from('test')));
    return client.get(name, true);
  });
  return checkResult(request, !cameBack && 'The test message did not come back');
}

const check = (path: string, handle: Route[3]): Route => ['GET', `/health/checks/${path}`, 'management', handle];

export const healthRoutes: Route[] = [
  ['GET', '/alarms', 'management', ({ broker }) => alarmViews(broker)],
  ['GET', '/aliveness-test/:vhost', 'management', aliveness],
  ['GET', '/healthchecks/node', 'management', (request) => checkResult(request, request.broker.checkHealth())],
  ...['alarms', 'local-alarms'].map((path) =>
    check(path, (request) => checkResult(request, request.broker.checkHealth())),
  ),
  check('virtual-hosts', vhostsRunning),
  // These always pass, because a broker listens only while it is ready.
  ...['is-in-service', 'node-is-quorum-critical', 'metadata-store/initialized'].map((path) =>
    check(path, (request) => checkResult(request, false)),
  ),
  ...['below-node-connection-limit', 'ready-to-serve-clients'].map((path) =>
    check(path, (request) => {
      const isFull = request.broker.clients.socketCount >= request.broker.settings.maxConnections;
      return checkResult(request, isFull && 'The node has reached its limit of connections');
    }),
  ),
  check('port-listener/:port', portListener),
  check('protocol-listener/:protocols', protocolListener),
  check('certificate-expiration/:within/:unit', certificateExpiration),
];
