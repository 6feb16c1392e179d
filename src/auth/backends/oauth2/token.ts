// Reads a token's claims, by the rules of RabbitMQ's OAuth 2 plugin.
import type { Claims } from '../backend.ts';
import type { OAuth2Settings, ResourceServer } from '../settings.ts';

/** Keycloak's requesting party tokens have their scopes here. */
const KEYCLOAK_CLAIM = 'authorization.permissions.scopes';
const TAG = 'tag:';

export interface Token {
  readonly claims: Claims;
  readonly name: string;
  readonly tags: readonly string[];
  /** Without their prefix. */
  readonly scopes: readonly string[];
  readonly expiresAtMs: number;
}

/** Throws unless the audience picks exactly one. */
export function resourceServerOf({ aud }: Claims, settings: OAuth2Settings): ResourceServer {
  const { resourceServers, verifiesAudience } = settings;
  const audiences = wordsOf(aud);
  const named = resourceServers.filter(({ id }) => audiences.includes(id));
  const [server, other] = named.length > 0 || verifiesAudience ? named : resourceServers;
  if (!server) throw new Error("the token's audience names no resource server");
  if (other) throw new Error("the token's audience fits more than one resource server");
  return server;
}

export function tokenOf(claims: Claims, server: ResourceServer): Token {
  const { id, scopePrefix, scopeClaims, scopeAliases, usernameClaims } = server;
  const further = [KEYCLOAK_CLAIM, ...scopeClaims]
    .flatMap((path) => valuesAt(claims, path.split('.')))
    .flatMap((value) => (isObject(value) ? wordsOf(value[id]).map((scope) => `${id}.${scope}`) : wordsOf(value)));
  const given = new Set([...wordsOf(claims.scope), ...further]);
  const all = [...given].flatMap((scope) => [scope, ...(scopeAliases.get(scope) ?? [])]);
  const scopes = withoutPrefix([...new Set(all)], scopePrefix);
  const name = usernameClaims.map((claim) => claims[claim]).find((value) => typeof value === 'string') ?? 'unknown';
  const expiresAtMs = timeOf(claims, 'exp') ?? Infinity;
  return { claims, name, tags: withoutPrefix(scopes, TAG).sort(), scopes, expiresAtMs };
}

/** In milliseconds. It throws for a time that is no number, which must not pass as no limit. */
export function timeOf(claims: Claims, claim: 'exp' | 'nbf'): number | undefined {
  const seconds = claims[claim];
  if (seconds !== undefined && typeof seconds !== 'number') throw new Error(`the token's ${claim} is not a number`);
  return seconds === undefined ? undefined : seconds * 1000;
}

const isObject = (value: unknown): value is Claims =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function wordsOf(value: unknown): string[] {
  if (typeof value === 'string') return value.split(' ').filter(Boolean);
  return Array.isArray(value) ? value.filter((item) => typeof item === 'string') : [];
}

/** A path leads through objects, and through each object of a list. */
function valuesAt(value: unknown, [key, ...rest]: string[]): unknown[] {
  if (key === undefined) return [value];
  return [value]
    .flat()
    .flatMap((item) => (isObject(item) && Object.hasOwn(item, key) ? valuesAt(item[key], rest) : []));
}

function withoutPrefix(texts: readonly string[], prefix: string): string[] {
  return texts.filter((text) => text.startsWith(prefix)).map((text) => text.slice(prefix.length));
}
