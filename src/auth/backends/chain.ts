import { errorText } from '../../runtime/startup-error.ts';
import type { Authenticator, Credentials, Login, LoginRoute, Refusal } from '../authenticator.ts';
import type { User } from '../user.ts';
import type { Backend, BackendContext, LoginFacts } from './backend.ts';
import { InternalBackend } from './internal-backend.ts';
import type { BackendName, BackendSettings, ChainEntry } from './settings.ts';

/** The back ends of `auth_backends`. As in RabbitMQ, the first that accepts a login decides, and any refusal goes on. */
export class BackendChain implements Authenticator {
  private constructor(
    private readonly settings: BackendSettings,
    private readonly context: BackendContext,
    private readonly backends: ReadonlyMap<BackendName, Backend>,
  ) {}

  /** Loads only the back ends that are configured. It reads their files, and contacts no server. */
  static async open(settings: BackendSettings, context: BackendContext): Promise<BackendChain> {
    const { oauth2, http, cache } = settings;
    const backends = new Map<BackendName, Backend>([['internal', new InternalBackend(context)]]);
    if (oauth2) {
      const { OAuth2Backend } = await import('./oauth2/oauth2-backend.ts');
      backends.set('oauth2', await OAuth2Backend.open(oauth2, context));
    }
    if (http) {
      const { HttpBackend } = await import('./http/http-backend.ts');
      const direct = await HttpBackend.open(http, context);
      backends.set('http', direct);
      if (cache) backends.set('cachedHttp', direct.withCache(cache));
    }
    return new BackendChain(settings, context, backends);
  }

  async authenticate(credentials: Credentials, { scheme, address }: LoginRoute): Promise<Login | Refusal> {
    const { chain, apiChain, apiTakesOnlyTokens } = this.settings;
    if (scheme === 'basic' && apiTakesOnlyTokens) return { refusal: 'management.disable_basic_auth is set' };
    // A bearer token is no password, so no other server gets to see it.
    const entries =
      scheme === 'bearer' ? apiChain.filter(({ authn }) => authn === 'oauth2') : scheme ? apiChain : chain;
    const causes: string[] = [];
    for (const entry of entries) {
      const login = await this.tryEntry(entry, credentials, address).catch((error) => ({ refusal: errorText(error) }));
      if (!('refusal' in login)) return login;
      causes.push(`${entry.authn}: ${login.refusal}`);
    }
    return { refusal: causes.join('; ') || 'the token is wrong' };
  }

  /** Makes the user of a login that another node has accepted. */
  restore(reference: object): User | undefined {
    const facts = reference as LoginFacts;
    return this.backends.get(facts.authz)?.userFor(facts);
  }

  close(): void {
    for (const backend of this.backends.values()) backend.close?.();
  }

  private async tryEntry(
    { authn, authz }: ChainEntry,
    credentials: Credentials,
    address = '',
  ): Promise<Login | Refusal> {
    const [prover, decider] = [this.backends.get(authn), this.backends.get(authz)] as [Backend, Backend];
    const identity = await prover.identify(credentials);
    if ('refusal' in identity) return identity;
    const { name } = identity;
    // As in RabbitMQ, a second back end must accept the secret too, unless it is the internal one.
    const isProved = authz === authn || authz === 'internal';
    const proof = isProved ? identity : await decider.identify({ ...credentials, username: name });
    if ('refusal' in proof) return { refusal: `${authz}: ${proof.refusal}` };
    // A stored user's own tags are not copied, so that a change to them holds at once.
    const tags = authn === 'internal' && authz === 'internal' ? [] : identity.tags;
    const claims = authz === 'oauth2' ? proof.claims : undefined;
    const clientId = credentials.mqtt?.clientId;
    const user = decider.userFor({ authz, name, tags, claims, hasTokenTags: authn === 'oauth2', address, clientId });
    if (!user) return { refusal: `'${name}' is not a stored user, which authz = internal requires` };
    const { stored } = user;
    const keepsTags = (): boolean => authn !== 'internal' || stored?.hasAllTags(tags) === true;
    const isCurrent = (): boolean =>
      identity.isCurrent() && proof.isCurrent() && keepsTags() && (!stored || this.context.findUser(name) === stored);
    return { user, isCurrent };
  }
}
