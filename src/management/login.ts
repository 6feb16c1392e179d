import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { HonoRequest } from 'hono';
import { hasRank, type Rank } from '../auth/ranks.ts';
import { OPERATOR, type User } from '../auth/user.ts';
import { isNearby, originOfRequest } from '../runtime/origin.ts';
import type { ManagementContext } from './context.ts';
import { HttpError, notAuthorised } from './errors.ts';

const REFUSALS: Record<Rank, string> = {
  management: 'Not management user',
  policymaker: 'User not authorised to access object',
  monitoring: 'Not monitor user',
  administrator: 'Not administrator user',
};

export function checkRank(user: User, rank: Rank): void {
  for (const needed of ['management', rank] as const) if (!hasRank(user, needed)) throw notAuthorised(REFUSALS[needed]);
}

const NOT_AUTHORIZED = 'Not_Authorized';
const OUTDATED = 'the token has expired, or the user has changed, since the request began';

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

export function basicLoginOf(encoded: string): Record<'username' | 'password', string> {
  const [, username = '', password = ''] = /^([^:]*):(.*)$/s.exec(Buffer.from(encoded, 'base64').toString()) ?? [];
  return { username, password };
}

/** Resolves with a function that gives the user, and throws once the credentials are no longer good. */
export async function logIn({ broker, settings }: ManagementContext, request: IncomingMessage): Promise<() => User> {
  const { headers, socket } = request;
  const refused = (reason = NOT_AUTHORIZED, challenge = {}): HttpError =>
    new HttpError(401, 'not_authorized', reason, challenge);
  const [scheme, secret = ''] = headers.authorization?.split(/ +/) ?? [];
  if (scheme === undefined) throw refused(NOT_AUTHORIZED, { 'www-authenticate': 'Basic realm="RabbitMQ Management"' });

  const peer = socket.remoteAddress ?? '';
  const isBasic = scheme.toLowerCase() === 'basic';
  if (!isBasic && settings.token !== undefined && timingSafeEqual(digest(secret), digest(settings.token))) {
    return () => OPERATOR;
  }
  const { username, password } = isBasic ? basicLoginOf(secret) : { username: '', password: secret };
  const client = { ...originOfRequest(request), network: { peerHost: peer.replace(/^::ffff:(?=\d+\.)/, '') } };
  const login = await broker.logins.logIn({ username, password }, client, isBasic ? 'basic' : 'bearer');
  const refuse = (cause: string, reason?: string): never => {
    broker.logger.warn({ peer, ...(isBasic && { user: username }), cause }, 'HTTP login refused');
    throw refused(reason);
  };
  if ('refusal' in login) return refuse(login.refusal);
  return () => (login.isCurrent() ? login.user : refuse(OUTDATED, `${NOT_AUTHORIZED}: ${OUTDATED}`));
}

/** A login back end is first asked about the vhost in the path, because opening a session there cannot wait. */
export async function askAboutVhost({ broker }: ManagementContext, user: User, request: HonoRequest): Promise<void> {
  const named = request.param('vhost');
  if (named !== undefined) await broker.askToEnter(user, named);
}

/**
 * Throws unless the request may see the metrics. Per-object metrics are guarded more, since they name vhosts and
 * queues.
 */
export async function checkMetricsAccess(
  context: ManagementContext,
  request: IncomingMessage,
  port: 'http' | 'metrics',
  perObject: boolean,
): Promise<void> {
  const { metricsNeedLogin } = context.settings;
  const namesAreOpen = port === 'metrics' && (metricsNeedLogin === false || isNearby(originOfRequest(request)));
  if (metricsNeedLogin || (perObject && !namesAreOpen)) checkRank((await logIn(context, request))(), 'monitoring');
}
