import { createPublicKey, createSecretKey, type JsonWebKey, type KeyObject } from 'node:crypto';
import { errorText } from '../../../runtime/startup-error.ts';
import type { BackendContext } from '../backend.ts';
import { tlsOptionsOf } from '../client-tls.ts';
import { readKeyFile } from '../files.ts';
import type { Provider } from '../settings.ts';
import { WebClient } from '../web-client.ts';

/** Two requests, for the discovery and the keys, fit in a handshake's 10 seconds. */
const LIMITS = { requestTimeoutMs: 4000, connectionTimeoutMs: 4000, maxAnswerBytes: 1024 * 1024 };
const MAX_KEYS = 1000;
/** Anyone can send an unknown key id, so that must not cost a request each time. */
const MIN_FETCH_INTERVAL_MS = 5000;
/** Known keys are fetched again too, so that one which the provider has withdrawn stops working. */
const RENEW_AFTER_MS = 300_000;

/** One provider's keys: those in files, and those of its JWKS, which is fetched when a token needs it. */
export class SigningKeys {
  private fetched = new Map<string | undefined, KeyObject>();
  private fetching: Promise<void> | undefined = undefined;
  private triedAtMs = -Infinity;
  /** Why the last fetch failed. */
  private failure: string | undefined = undefined;

  private constructor(
    private readonly provider: Provider,
    private readonly context: BackendContext,
    private readonly fromFiles: ReadonlyMap<string | undefined, KeyObject | undefined>,
    private readonly client: WebClient,
  ) {}

  static async open(provider: Provider, context: BackendContext): Promise<SigningKeys> {
    const fromFiles = new Map<string, KeyObject | undefined>();
    for (const [id, file] of provider.keyFiles) {
      fromFiles.set(id, await readKeyFile(file, context, 'a public key or a certificate in PEM, or a JWK', keyIn));
    }
    const client = new WebClient(LIMITS, await tlsOptionsOf(provider.tls, context), context.clocks.monotonic);
    return new SigningKeys(provider, context, fromFiles, client);
  }

  /** Throws if there is no such key. */
  async find(id = this.provider.defaultKeyId): Promise<KeyObject> {
    const { jwksUrl, discoveryUrl } = this.provider;
    if ((jwksUrl ?? discoveryUrl) && !this.fromFiles.has(id)) {
      const waitMs = this.fetched.has(id) ? RENEW_AFTER_MS : MIN_FETCH_INTERVAL_MS;
      if (this.context.clocks.monotonic.nowMs() - this.triedAtMs >= waitMs) {
        this.fetching ??= this.fetchKeys();
        await this.fetching;
      }
    }
    const key = this.fromFiles.get(id) ?? this.fetched.get(id);
    if (key) return key;
    const missing =
      id === undefined ? 'the token has no kid, and there is no default_key' : "no key has the token's kid";
    throw new Error(this.failure ?? missing);
  }

  close(): void {
    this.client.close();
  }

  /** After a failure the earlier keys stay, so that an outage of the provider does not end every login. */
  private async fetchKeys(): Promise<void> {
    try {
      const { keys } = await this.fetchJson(this.provider.jwksUrl ?? (await this.discover()));
      if (!Array.isArray(keys) || keys.length > MAX_KEYS) throw new Error(`it must list at most ${MAX_KEYS} keys`);
      this.fetched = new Map(keys.flatMap(publishedKeyOf));
      this.failure = undefined;
    } catch (error) {
      this.failure = `the JWKS cannot be fetched: ${errorText(error)}`;
      this.context.logger.warn({ cause: errorText(error) }, 'The OAuth 2 signing keys cannot be fetched');
    }
    this.triedAtMs = this.context.clocks.monotonic.nowMs();
    this.fetching = undefined;
  }

  private async discover(): Promise<string> {
    const { jwks_uri: url } = await this.fetchJson(this.provider.discoveryUrl as string);
    if (typeof url === 'string' && url.startsWith('https://')) return url;
    throw new Error("the issuer's OpenID configuration has no jwks_uri with https");
  }

  private async fetchJson(address: string): Promise<Record<string, unknown>> {
    const url = new URL(address);
    const text = await this.client.ask(url);
    try {
      return Object(JSON.parse(text));
    } catch {
      throw new Error(`${url.origin}${url.pathname} did not answer with JSON`);
    }
  }
}

function keyIn(text: string): KeyObject {
  if (!text.startsWith('{')) return createPublicKey(text);
  const jwk: JsonWebKey = JSON.parse(text);
  if (jwk.kty === 'oct' && jwk.k) return createSecretKey(jwk.k, 'base64url');
  return createPublicKey({ key: jwk, format: 'jwk' });
}

/** A set may hold keys of other kinds and uses, which are passed over. So is a shared secret: anyone can read it there. */
function publishedKeyOf(jwk: JsonWebKey): [id: string | undefined, key: KeyObject][] {
  try {
    return jwk.use === 'enc' ? [] : [[jwk.kid as string | undefined, createPublicKey({ key: jwk, format: 'jwk' })]];
  } catch {
    return [];
  }
}
