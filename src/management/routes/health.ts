import { randomUUID, X509Certificate } from 'node:crypto';
import { EMPTY_TABLE } from '../../message/field.ts';
import type { Call, Route } from '../call.ts';
import { badRequest } from '../errors.ts';
import { protocolOf } from '../views/node.ts';

const DAY_MS = 86_400_000;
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
  ['management', 'http'],
  ['prometheus', 'http/prometheus'],
]);

/** With a reason, the check has failed. */
function verdict(call: Call, reason: string | false | undefined, details: object = {}): Response {
  return call.context.json(
    reason ? { status: 'failed', reason, ...details } : { status: 'ok', ...details },
    reason ? 503 : 200,
  );
}

function portListener(call: Call): Response {
  if (!/^\d+$/.test(call.param('port'))) throw badRequest('Invalid port');
  const port = Number(call.param('port'));
  const ports = call.site.listeners.map((listener) => listener.port);
  return ports.includes(port)
    ? verdict(call, false, { port })
    : verdict(call, 'No active listener', { missing: port, ports });
}

function protocolListener(call: Call): Response {
  const protocols = [...new Set(call.site.listeners.map(protocolOf))];
  const wanted = call.param('protocols').toLowerCase().split(',');
  const missing = wanted.filter((name) => !protocols.includes(PROTOCOL_ALIASES.get(name) ?? name));
  return missing.length > 0
    ? verdict(call, 'No active listener', { missing, protocols })
    : verdict(call, false, { protocols });
}

function certificateExpiration(call: Call): Response {
  const unitMs = UNITS_MS.get(call.param('unit'));
  if (!unitMs || !/^\d+$/.test(call.param('within')))
    throw badRequest('Give a number, and days, weeks, months or years');
  const horizonMs = call.broker.clocks.message.nowMs() + Number(call.param('within')) * unitMs;
  const expired = call.site.listeners
    .filter(({ tls }) => tls && Date.parse(new X509Certificate(tls.cert).validTo) < horizonMs)
    .map((listener) => ({ protocol: protocolOf(listener), port: listener.port }));
  return expired.length > 0 ? verdict(call, 'Certificates expiring', { expired }) : verdict(call, false);
}

function vhostsRunning(call: Call): Response {
  const down = call.overseenVhosts().filter(({ name, isOpen }) => !isOpen && !call.site.cluster?.owners.nameOf(name));
  const details = down.length > 0 ? { 'virtual-hosts': down.map(({ name }) => name) } : {};
  return verdict(call, down.length > 0 && 'Some virtual hosts are down', details);
}

/** Sends a message through a queue of its own, which goes with the connection. */
async function aliveness(call: Call): Promise<Response> {
  call.vhost();
  if (call.broker.healthProblem) return verdict(call, call.broker.healthProblem);
  const cameBack = await call.overAmqp(async (client) => {
    const flags = { passive: false, durable: false, exclusive: true, autoDelete: false, nowait: false };
    const name = `aliveness-test-${randomUUID()}`;
    await client.link.call(
      { name: 'queue.declare', queue: name, ...flags, arguments: EMPTY_TABLE },
      'queue.declare-ok',
    );
    await client.publish({ exchange: '', routingKey: name, properties: {}, body: Buffer.from('test') });
    return client.get(name, true);
  });
  return verdict(call, !cameBack && 'The test message did not come back');
}

const check = (path: string, handle: Route[3]): Route => ['GET', `/health/checks/${path}`, 'management', handle];

export const healthRoutes: Route[] = [
  ['GET', '/aliveness-test/:vhost', 'management', aliveness],
  ['GET', '/healthchecks/node', 'management', (call) => verdict(call, call.broker.healthProblem)],
  ...['alarms', 'local-alarms'].map((path) => check(path, (call) => verdict(call, call.broker.healthProblem))),
  check('virtual-hosts', vhostsRunning),
  // A broker listens only once it is ready, and stops listening before it closes anything.
  ...['is-in-service', 'node-is-quorum-critical', 'metadata-store/initialized'].map((path) =>
    check(path, (call) => verdict(call, false)),
  ),
  ...['below-node-connection-limit', 'ready-to-serve-clients'].map((path) =>
    check(path, (call) => {
      const isFull = call.site.amqp.connections.size >= call.broker.settings.maxConnections;
      return verdict(call, isFull && 'The node has reached its limit of connections');
    }),
  ),
  check('port-listener/:port', portListener),
  check('protocol-listener/:protocols', protocolListener),
  check('certificate-expiration/:within/:unit', certificateExpiration),
];
