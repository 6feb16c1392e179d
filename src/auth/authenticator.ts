import type { User } from './user.ts';

export interface Credentials {
  readonly username: string;
  /** Undefined where a certificate has proved the name. */
  readonly password: string | undefined;
  /** An MQTT client names these as it logs in, and the HTTP back end's service hears them. */
  readonly mqtt?: { readonly vhost: string; readonly clientId: string };
}

/** How credentials have reached the broker. */
export interface LoginRoute {
  /** The scheme of a request to the HTTP API. */
  readonly scheme?: 'basic' | 'bearer' | undefined;
  /** The client's IP address. */
  readonly address?: string | undefined;
}

export interface Login {
  readonly user: User;
  /** Whether the credentials would still be accepted. A request asks again when it acts, so this must not wait. */
  isCurrent(): boolean;
}

export interface Refusal {
  /** The cause. It is for the log alone, so that a client cannot learn who exists. */
  readonly refusal: string;
}

/** A login back end. It proves who a client is, and may ask another server to do so. */
export interface Authenticator {
  /** Resolves with undefined for a name that it does not know, and the next back end is then asked. */
  authenticate(credentials: Credentials, route: LoginRoute): Promise<Login | Refusal | undefined>;
}
