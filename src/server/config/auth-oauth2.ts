import type { NamedFile, OAuth2Settings, Provider, ResourceServer } from '../../auth/backends/settings.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { checkAllRead, clientTlsOf, fileAt, urlAt } from './auth-values.ts';
import type { Entry, Layers } from './layers.ts';
import { flag, oneOf, secret, text } from './values.ts';

const ROOT = 'auth_oauth2';
const ALGORITHMS = 'RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519 HS256 HS384 HS512'.split(' ');
/** Only a login page uses these. */
const MEANINGLESS = /\.(token|authorization|end_session)_endpoint$/;

const words = (given: string): string[] => given.split(/\s+/).filter(Boolean);

/** The `NAME` of each key `PREFIX.NAME.…`. */
const sectionsOf = (layers: Layers, prefix: string): string[] => [
  ...new Set(layers.namesUnder(prefix).map((name) => name.split('.')[0] as string)),
];

/** `chosenBy` is the setting that asks for this back end. */
export function oauth2Of(layers: Layers, chosenBy: Entry): OAuth2Settings {
  const needs = (what: string): InvalidInput => new InvalidInput(`${chosenBy.place}: ${chosenBy.key} needs ${what}`);
  const named = sectionsOf(layers, `${ROOT}.oauth_providers`);
  const providers = new Map(named.map((name) => [name, providerOf(layers, `${ROOT}.oauth_providers.${name}`)]));
  const providerAt = (key: string): Provider | undefined =>
    layers.get(key, (name) => {
      if (providers.has(name)) return providers.get(name);
      throw new InvalidInput(`names '${name}', which is not among ${ROOT}.oauth_providers`);
    });
  const rootProvider = providerOf(layers, ROOT);
  const defaultProvider = providerAt(`${ROOT}.default_oauth_provider`) ?? rootProvider;
  const inherited = tokenRulesOf(layers, ROOT);

  const serverOf = (id: string, own: TokenRules, provider = defaultProvider): ResourceServer => ({
    id,
    scopePrefix: own.scopePrefix ?? inherited.scopePrefix ?? `${id}.`,
    scopeClaims: own.scopeClaims ?? inherited.scopeClaims ?? [],
    scopeAliases: own.scopeAliases ?? inherited.scopeAliases ?? new Map(),
    usernameClaims: own.usernameClaims ?? inherited.usernameClaims ?? ['sub', 'client_id'],
    provider,
  });
  const listed = sectionsOf(layers, `${ROOT}.resource_servers`).map((name) => {
    const prefix = `${ROOT}.resource_servers.${name}`;
    const id = layers.get(`${prefix}.id`, text) ?? name;
    return serverOf(id, tokenRulesOf(layers, prefix), providerAt(`${prefix}.oauth_provider_id`));
  });
  const rootId = layers.get(`${ROOT}.resource_server_id`, text);
  const resourceServers =
    rootId === undefined ? listed : [serverOf(rootId, inherited), ...listed.filter(({ id }) => id !== rootId)];
  const verifiesAudience = layers.get(`${ROOT}.verify_aud`, flag) ?? true;
  checkAllRead(layers, ROOT, MEANINGLESS);

  if (resourceServers.length === 0) throw needs(`${ROOT}.resource_server_id`);
  for (const { id, provider } of resourceServers) {
    if (provider.keyFiles.size > 0 || provider.jwksUrl || provider.discoveryUrl) continue;
    throw needs(`keys for '${id}': set ${ROOT}.issuer, ${ROOT}.jwks_uri or ${ROOT}.signing_keys.ID`);
  }
  return { verifiesAudience, resourceServers };
}

type TokenRules = ReturnType<typeof tokenRulesOf>;

function tokenRulesOf(layers: Layers, prefix: string) {
  return {
    scopePrefix: layers.get(`${prefix}.scope_prefix`, (given) => (given === '""' ? '' : given)),
    scopeClaims: layers.get(`${prefix}.additional_scopes_key`, words),
    scopeAliases: aliasesOf(layers, `${prefix}.scope_aliases`),
    usernameClaims: layers.list(`${prefix}.preferred_username_claims`, text),
  };
}

/** An alias is `PREFIX.ALIAS = SCOPES`, or a pair of `PREFIX.N.alias` and `PREFIX.N.scope`. */
function aliasesOf(layers: Layers, prefix: string): Map<string, string[]> | undefined {
  const given = new Map(layers.group(prefix, text));
  const aliases = new Map<string, string[]>();
  for (const [name, value] of given) {
    const [, index, half] = /^([^.]+)\.(alias|scope)$/.exec(name) ?? [];
    const otherKey = `${index}.${half === 'alias' ? 'scope' : 'alias'}`;
    const other = given.get(otherKey);
    if (!half) {
      aliases.set(name, words(value));
    } else if (other === undefined) {
      const { place, key } = layers.latestOf([`${prefix}.${name}`]) as Entry;
      throw new InvalidInput(`${place}: ${key} needs ${prefix}.${otherKey} too`);
    } else if (half === 'alias') {
      aliases.set(value, words(other));
    }
  }
  return aliases.size > 0 ? aliases : undefined;
}

function providerOf(layers: Layers, prefix: string): Provider {
  const keyIds = layers.namesUnder(`${prefix}.signing_keys`);
  const inFiles = keyIds.map((id) => [id, fileAt(layers, `${prefix}.signing_keys.${id}`) as NamedFile] as const);
  const inline = layers
    .group(`${prefix}.inline_signing_keys`, secret)
    .map(([id, content]) => [id, { path: 'the value', content, setting: `${prefix}.signing_keys.${id}` }] as const);
  return {
    keyFiles: new Map<string, NamedFile>([...inFiles, ...inline]),
    defaultKeyId: layers.get(`${prefix}.default_key`, text),
    algorithms: layers.list(`${prefix}.algorithms`, oneOf(ALGORITHMS)),
    jwksUrl: urlAt(layers, [`${prefix}.jwks_uri`, `${prefix}.jwks_url`], 'https'),
    discoveryUrl: discoveryUrlOf(layers, prefix),
    tls: clientTlsOf(layers, `${prefix}.https`),
  };
}

function discoveryUrlOf(layers: Layers, prefix: string): string | undefined {
  const issuer = urlAt(layers, `${prefix}.issuer`, 'https');
  const path = layers.get(`${prefix}.discovery_endpoint_path`, text) ?? '.well-known/openid-configuration';
  const parameters = layers.group(`${prefix}.discovery_endpoint_params`, text);
  if (issuer === undefined) return undefined;
  const url = new URL(issuer);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/${path.replace(/^\//, '')}`;
  for (const [name, value] of parameters) url.searchParams.append(name, value);
  return url.href;
}
