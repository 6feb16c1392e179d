import type { Credentials, Refusal } from '../../authenticator.ts';
import type { User } from '../../user.ts';
import type { Backend, BackendContext, Identity, LoginFacts } from '../backend.ts';
import { tlsOptionsOf } from '../client-tls.ts';
import type { CacheSettings, HttpBackendSettings } from '../settings.ts';
import { WebClient } from '../web-client.ts';
import { HttpUser } from './http-user.ts';
import { type Ask, cached } from './questions.ts';

const MAX_ANSWER_BYTES = 16 * 1024;
const MAX_CREDENTIALS_BYTES = 32 * 1024;

/** Asks a web service about each login and each permission, as RabbitMQ's `rabbitmq_auth_backend_http` does. */
export class HttpBackend implements Backend {
  private constructor(
    private readonly ask: Ask,
    private readonly context: BackendContext,
    private readonly clients: WebClient[],
  ) {}

  static async open(settings: HttpBackendSettings, context: BackendContext): Promise<HttpBackend> {
    const tls = await tlsOptionsOf(settings.tls, context);
    const limits = { ...settings, maxAnswerBytes: MAX_ANSWER_BYTES };
    const newClient = (): WebClient => new WebClient(limits, tls, context.clocks.monotonic);
    // Anyone can try to log in, so logins must not use up the sockets of those who are in.
    const [forLogins, forPermissions] = [newClient(), newClient()];
    const ask: Ask = async (subject, fields) => {
      const client = subject === 'user' ? forLogins : forPermissions;
      const [url, form] = [new URL(settings.urls[subject]), new URLSearchParams(fields).toString()];
      if (settings.method === 'get') url.search = url.search ? `${url.search}&${form}` : form;
      const answer = await client.ask(url, settings.method === 'post' ? form : undefined);
      const [verdict, ...tags] = answer.toLowerCase().split(/\s+/);
      if (verdict === 'deny') return { isAllowed: false, tags: [] };
      if (verdict === 'allow' && (subject === 'user' || tags.length === 0)) return { isAllowed: true, tags };
      throw new Error(`${url.origin}${url.pathname} answered neither allow nor deny`);
    };
    return new HttpBackend(ask, context, [forLogins, forPermissions]);
  }

  withCache(settings: CacheSettings): HttpBackend {
    return new HttpBackend(cached(this.ask, settings, this.context.clocks.monotonic), this.context, []);
  }

  async identify({ username, password, mqtt }: Credentials): Promise<Identity | Refusal> {
    if (Buffer.byteLength(username + (password ?? '')) > MAX_CREDENTIALS_BYTES) {
      return { refusal: `the name and the password take more than ${MAX_CREDENTIALS_BYTES} bytes` };
    }
    const { isAllowed, tags } = await this.ask('user', {
      username,
      ...(password !== undefined && { password }),
      ...(mqtt && { vhost: mqtt.vhost, client_id: mqtt.clientId }),
    });
    return isAllowed ? { name: username, tags, isCurrent: () => true } : { refusal: 'the service denies it' };
  }

  userFor(facts: LoginFacts): User {
    return new HttpUser(facts, this.ask, this.context);
  }

  close(): void {
    for (const client of this.clients) client.close();
  }
}
