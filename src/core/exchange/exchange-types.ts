import { preconditionFailed } from '../../message/errors.ts';
import { type FieldTable, stringOf } from '../../message/field.ts';
import type { Version } from '../version/versions.ts';
import { ConsistentHashRouter } from './consistent-hash.ts';
import { DirectRouter } from './direct.ts';
import { FanoutRouter } from './fanout.ts';
import { FEDERATION_UPSTREAM_TYPE, FederationUpstreamRouter } from './federation-upstream.ts';
import { HeadersRouter } from './headers.ts';
import { ModulusHashRouter, RandomRouter } from './pick-one.ts';
import type { Router } from './router.ts';
import { TopicRouter } from './topic.ts';

export const DELAYED_TYPE = 'x-delayed-message';

type RouterFactory = <Target extends { readonly name: string }>(exchangeArguments: FieldTable) => Router<Target>;

const ROUTERS = new Map<string, RouterFactory>([
  ['direct', () => new DirectRouter()],
  ['fanout', () => new FanoutRouter()],
  ['topic', () => new TopicRouter()],
  ['headers', () => new HeadersRouter()],
  ['x-consistent-hash', (exchangeArguments) => new ConsistentHashRouter(exchangeArguments)],
  ['x-local-random', () => new RandomRouter()],
  ['x-modulus-hash', () => new ModulusHashRouter()],
  [FEDERATION_UPSTREAM_TYPE, (exchangeArguments) => new FederationUpstreamRouter(exchangeArguments)],
  [DELAYED_TYPE, (exchangeArguments) => routerFactory(delayedTypeOf(exchangeArguments))(exchangeArguments)],
]);

interface TypedExchange {
  readonly type: string;
  readonly arguments: FieldTable;
}

/** The types that users are offered. A stored exchange works under any version. */
export function exchangeTypesOf(version: Version): string[] {
  return [...ROUTERS.keys()].filter((type) => canDeclare(type, version) && type !== FEDERATION_UPSTREAM_TYPE);
}

function canDeclare(type: string, version: Version): boolean {
  return ROUTERS.has(type) && !version.missingExchangeTypes.includes(type);
}

export function checkExchangeType({ type, arguments: given }: TypedExchange, version: Version): void {
  if (!canDeclare(type, version)) throw unknownType(type);
  const delayedType = type === DELAYED_TYPE ? stringOf(given.get('x-delayed-type')) : undefined;
  if (delayedType && version.missingExchangeTypes.includes(delayedType)) throw unknownDelayedType();
}

function unknownType(type: string): Error {
  return preconditionFailed(`${type === '' ? 'invalid' : 'unknown'} exchange type '${type}'`);
}

function unknownDelayedType(): Error {
  return preconditionFailed("Invalid argument, 'x-delayed-type' must be an existing exchange type");
}

/** Throws for an unknown type. The factory throws for arguments that its type cannot use. */
export function routerFactory(type: string): RouterFactory {
  const factory = ROUTERS.get(type);
  if (!factory) throw unknownType(type);
  return factory;
}

export function routingTypeOf(exchange: TypedExchange): string {
  return exchange.type === DELAYED_TYPE ? delayedTypeOf(exchange.arguments) : exchange.type;
}

/** A delayed exchange routes as the type in its `x-delayed-type`. */
function delayedTypeOf(exchangeArguments: FieldTable): string {
  const type = stringOf(exchangeArguments.get('x-delayed-type')) ?? '';
  if (type === DELAYED_TYPE) {
    throw preconditionFailed(`Invalid argument, '${DELAYED_TYPE}' can't be used for 'x-delayed-type'`);
  }
  if (!ROUTERS.has(type)) throw unknownDelayedType();
  return type;
}
