import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { OPERATOR, type User } from '../auth/user.ts';
import { isNearby, originOfRequest } from '../runtime/origin.ts';
import type { ManagementContext } from './context.ts';
import { HttpError, notAuthorised } from './errors.ts';

/** The least that a route asks of a user. */
export type Rank = 'management' | 'policymaker' | 'monitoring' | 'administrator';

const RANKS: Record<Rank, { tags: string[]; refusal: string }> = {
  management: { tags: ['management', 'policymaker', 'monitoring'], refusal: 'Not management user' },
  policymaker: { tags: ['policymaker'], refusal: 'User not authorised to access object' },
  monitoring: { tags: ['monitoring'], refusal: 'Not monitor user' },
  administrator: { tags: [], refusal: 'Not administrator user' },
};

export function hasRank(user: User, rank: Rank): boolean {
  return user.hasTag('administrator', ...RANKS[rank].tags);
}

export function checkRank(user: User, rank: Rank): void {
  for (const needed of ['management', rank] as const)
    if (!hasRank(user, needed)) throw notAuthorised(RANKS[needed].refusal);
}

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

export function logIn({ broker, settings }: ManagementContext, request: IncomingMessage): User {
  const { headers, socket } = request;
  const refused = (challenge = {}): HttpError => new HttpError(401, 'not_authorized', 'Not_Authorized', challenge);
  const [scheme, secret = ''] = headers.authorization?.split(/ +/) ?? [];
  if (scheme === undefined) throw refused({ 'www-authenticate': 'Basic realm="RabbitMQ Management"' });

  const peer = socket.remoteAddress ?? '';
  if (scheme.toLowerCase() !== 'basic') {
    if (settings.token !== undefined && timingSafeEqual(digest(secret), digest(settings.token))) return OPERATOR;
    broker.logger.warn({ peer, cause: 'the token is wrong' }, 'HTTP login refused');
    throw refused();
  }
  const [, username = '', password = ''] = /^([^:]*):(.*)$/s.exec(Buffer.from(secret, 'base64').toString()) ?? [];
  const user = broker.users.logIn({ username, password }, originOfRequest(request));
  if (typeof user !== 'string') return user;
  broker.logger.warn({ peer, user: username, cause: user }, 'HTTP login refused');
  throw refused();
}

/** Throws unless the request may see the metrics. Those per object name vhosts and queues. */
export function checkMetricsAccess(
  context: ManagementContext,
  request: IncomingMessage,
  port: 'http' | 'metrics',
  perObject: boolean,
): void {
  const { metricsNeedLogin } = context.settings;
  const namesAreOpen = port === 'metrics' && (metricsNeedLogin === false || isNearby(originOfRequest(request)));
  if (metricsNeedLogin || (perObject && !namesAreOpen)) checkRank(logIn(context, request), 'monitoring');
}
