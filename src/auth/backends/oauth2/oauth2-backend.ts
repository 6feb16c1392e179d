import { compactVerify, decodeJwt, decodeProtectedHeader } from 'jose';
import { errorCode } from '../../../runtime/startup-error.ts';
import type { Credentials } from '../../authenticator.ts';
import type { User } from '../../user.ts';
import type { Backend, BackendContext, Claims, Identity, LoginFacts } from '../backend.ts';
import type { OAuth2Settings, Provider } from '../settings.ts';
import { SigningKeys } from './signing-keys.ts';
import { resourceServerOf, type Token, timeOf, tokenOf } from './token.ts';
import { TokenUser } from './token-user.ts';

const MAX_TOKEN_CHARS = 32 * 1024;
/** A provider whose clock is a little ahead issues tokens that seem not to have begun. */
const NOT_BEFORE_TOLERANCE_MS = 60_000;

/** Takes a JWT for a password, as RabbitMQ's `rabbitmq_auth_backend_oauth2` does. No error quotes any part of a token. */
export class OAuth2Backend implements Backend {
  private constructor(
    private readonly settings: OAuth2Settings,
    private readonly context: BackendContext,
    private readonly keys: ReadonlyMap<Provider, SigningKeys>,
  ) {}

  static async open(settings: OAuth2Settings, context: BackendContext): Promise<OAuth2Backend> {
    const keys = new Map<Provider, SigningKeys>();
    for (const { provider } of settings.resourceServers) {
      if (!keys.has(provider)) keys.set(provider, await SigningKeys.open(provider, context));
    }
    return new OAuth2Backend(settings, context, keys);
  }

  async identify({ password = '' }: Credentials): Promise<Identity> {
    const { name, tags, claims, expiresAtMs } = await this.verify(password);
    return { name, tags, claims, isCurrent: () => this.context.clocks.message.nowMs() < expiresAtMs };
  }

  userFor(facts: LoginFacts): User | undefined {
    const claims = facts.claims as Claims;
    try {
      const token = tokenOf(claims, resourceServerOf(claims, this.settings));
      return new TokenUser(facts, token, (secret) => this.verify(secret), this.context);
    } catch {
      // The node that accepted the token has other resource servers than this one.
      return undefined;
    }
  }

  close(): void {
    for (const keys of this.keys.values()) keys.close();
  }

  private async verify(secret: string): Promise<Token> {
    const { claims, keyId } = decode(secret);
    // Until the signature is checked, the claims and the header only choose among the configured keys.
    const server = resourceServerOf(claims, this.settings);
    const { algorithms } = server.provider;
    const key = await (this.keys.get(server.provider) as SigningKeys).find(keyId);
    await compactVerify(secret, key, algorithms && { algorithms }).catch((error) => {
      const isForged = errorCode(error) === 'ERR_JWS_SIGNATURE_VERIFICATION_FAILED';
      throw new Error(
        isForged ? "the token's signature is wrong" : "the token's algorithm is not allowed with its key",
      );
    });
    const token = tokenOf(claims, server);
    const nowMs = this.context.clocks.message.nowMs();
    if (nowMs >= token.expiresAtMs) throw new Error('the token has expired');
    if (nowMs + NOT_BEFORE_TOLERANCE_MS < (timeOf(claims, 'nbf') ?? 0)) throw new Error('the token is not valid yet');
    return token;
  }
}

function decode(secret: string): { claims: Claims; keyId: string | undefined } {
  if (secret.length > MAX_TOKEN_CHARS) throw new Error(`the token is longer than ${MAX_TOKEN_CHARS} characters`);
  try {
    return { claims: decodeJwt(secret), keyId: decodeProtectedHeader(secret).kid };
  } catch {
    throw new Error('the password is not a JWT');
  }
}
