import type { BackendName, BackendSettings, ChainEntry } from '../../auth/backends/settings.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { cacheOf, httpBackendOf } from './auth-http.ts';
import { oauth2Of } from './auth-oauth2.ts';
import { unsupported } from './auth-values.ts';
import type { Entry, Layers } from './layers.ts';
import { flag, text } from './values.ts';

type Role = keyof ChainEntry;
type Choice = 'internal' | 'oauth2' | 'http' | 'cache';

const CHOICES: readonly string[] = ['internal', 'oauth2', 'http', 'cache'] satisfies Choice[];
const CACHED = 'auth_cache.cached_backend';

/** Returns undefined if only the stored users log in. The keys of a back end that no chain names stay unread. */
export function loginBackendsOf(layers: Layers): BackendSettings | undefined {
  /** The setting that first names each back end. */
  const chosen = new Map<Choice, Entry>();

  /** A key that names one role's back end stands for both, unless the other has its own. */
  const choiceAt = (key: string, role: Role): Choice => {
    const keys = [`${key}.${role}`, key, `${key}.${role === 'authn' ? 'authz' : 'authn'}`];
    for (const each of keys) layers.get(each, text);
    const entry = keys.map((each) => layers.latestOf([each])).find(Boolean);
    if (!entry) return 'internal';
    const choice = entry.value.replace(/^rabbit_auth_backend_/, '').replace(/^oauth$/, 'oauth2') as Choice;
    if (!CHOICES.includes(choice)) throw unsupported(entry, `The back ends are ${CHOICES.join(', ')}`);
    if (choice === 'cache' && key === CACHED) throw new InvalidInput(`${entry.place}: the cache cannot cache itself`);
    if (!chosen.has(choice)) chosen.set(choice, entry);
    return choice;
  };
  const backendAt = (key: string, role: Role): BackendName => {
    const choice = choiceAt(key, role);
    if (choice !== 'cache') return choice;
    const cached = choiceAt(CACHED, role) as BackendName;
    return cached === 'http' ? 'cachedHttp' : cached;
  };
  const chainAt = (prefix: string): ChainEntry[] | undefined => {
    const keys = positionsUnder(layers, prefix).map((position) => `${prefix}.${position}`);
    const entries = keys.map((key) => ({ authn: backendAt(key, 'authn'), authz: backendAt(key, 'authz') }));
    return entries.length > 0 ? entries : undefined;
  };

  const chain = chainAt('auth_backends') ?? [{ authn: 'internal', authz: 'internal' }];
  const apiChain = chainAt('http_dispatch.auth_backends') ?? chain;
  const cache = chosen.has('cache') ? cacheOf(layers) : undefined;
  const oauth2 = chosen.get('oauth2');
  if (!oauth2 && !chosen.has('http')) return undefined;
  return {
    chain,
    apiChain,
    apiTakesOnlyTokens: oauth2 !== undefined && layers.get('management.disable_basic_auth', flag) === true,
    oauth2: oauth2 && oauth2Of(layers, oauth2),
    http: chosen.has('http') ? httpBackendOf(layers) : undefined,
    cache,
  };
}

function positionsUnder(layers: Layers, prefix: string): string[] {
  const positions = layers.namesUnder(prefix).map((name) => {
    const position = /^(\d+)(\.auth[nz])?$/.exec(name)?.[1];
    if (position !== undefined) return position;
    const { place, key } = layers.latestOf([`${prefix}.${name}`]) as Entry;
    throw new InvalidInput(`${place}: there is no setting ${key}. Write ${prefix}.1, with .authn or .authz if need be`);
  });
  return [...new Set(positions)].sort((a, b) => Number(a) - Number(b));
}
