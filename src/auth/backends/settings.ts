// What the keys `auth_backends`, `auth_oauth2`, `auth_http` and `auth_cache` say. See docs/logins.md and oauth2.md.

/** The cache changes only how the HTTP back end is asked, since the others have their answers at hand. */
export type BackendName = 'internal' | 'oauth2' | 'http' | 'cachedHttp';

/** One step of a chain: `authn` proves who a client is, and `authz` says what it may do. */
export interface ChainEntry {
  readonly authn: BackendName;
  readonly authz: BackendName;
}

export interface BackendSettings {
  readonly chain: readonly ChainEntry[];
  /** The chain of the HTTP API. */
  readonly apiChain: readonly ChainEntry[];
  readonly apiTakesOnlyTokens: boolean;
  readonly oauth2: OAuth2Settings | undefined;
  readonly http: HttpBackendSettings | undefined;
  readonly cache: CacheSettings | undefined;
}

export interface NamedFile {
  readonly path: string;
  /** Erlang terms may hold a key itself. `path` then only describes it. */
  readonly content?: string | undefined;
  /** The place and the key that name the file, for errors. */
  readonly setting: string;
}

/** How the broker, as a client, uses TLS. */
export interface ClientTlsSettings {
  readonly verifies: boolean;
  readonly authorities?: NamedFile | undefined;
  readonly maxIntermediates?: number | undefined;
  readonly certificate?: NamedFile | undefined;
  readonly key?: NamedFile | undefined;
  readonly passphrase?: string | undefined;
  readonly serverName?: string | undefined;
  readonly versions?: readonly ('TLSv1.2' | 'TLSv1.3')[] | undefined;
}

export interface HttpBackendSettings {
  readonly method: 'get' | 'post';
  readonly urls: Readonly<Record<'user' | 'vhost' | 'resource' | 'topic', string>>;
  readonly requestTimeoutMs: number;
  readonly connectionTimeoutMs: number;
  readonly tls: ClientTlsSettings;
}

export interface CacheSettings {
  readonly ttlMs: number;
  readonly keepsRefusals: boolean;
}

export interface OAuth2Settings {
  readonly verifiesAudience: boolean;
  readonly resourceServers: readonly ResourceServer[];
}

/** An audience that the broker answers to, and how its tokens are read. */
export interface ResourceServer {
  readonly id: string;
  readonly scopePrefix: string;
  /** The paths of further claims that hold scopes, such as `realm_access.roles`. */
  readonly scopeClaims: readonly string[];
  readonly scopeAliases: ReadonlyMap<string, readonly string[]>;
  readonly usernameClaims: readonly string[];
  readonly provider: Provider;
}

/** Who signs tokens, and where its keys are. */
export interface Provider {
  /** By key id. */
  readonly keyFiles: ReadonlyMap<string, NamedFile>;
  readonly defaultKeyId: string | undefined;
  readonly algorithms: string[] | undefined;
  readonly jwksUrl: string | undefined;
  /** The OpenID document that names the JWKS. */
  readonly discoveryUrl: string | undefined;
  readonly tls: ClientTlsSettings;
}
