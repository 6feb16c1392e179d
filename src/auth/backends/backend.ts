import type { Clocks } from '../../runtime/clock.ts';
import type { Logger } from '../../runtime/logger.ts';
import type { Credentials, Refusal } from '../authenticator.ts';
import type { User } from '../user.ts';
import type { BackendName } from './settings.ts';

export interface BackendContext {
  readonly clocks: Clocks;
  readonly logger: Logger;
  readonly findUser: (name: string) => User | undefined;
  /** For a test broker, which reads production's configuration and has none of its files. */
  readonly toleratesMissingFiles: boolean;
}

export type Claims = Readonly<Record<string, unknown>>;

/** Who a back end has found a client to be. */
export interface Identity {
  readonly name: string;
  readonly tags: readonly string[];
  /** Of a token whose signature is good. */
  readonly claims?: Claims | undefined;
  isCurrent(): boolean;
}

/** All that a login has settled, as JSON without a secret, so that another node can make the same user from it. */
export interface LoginFacts extends Omit<Identity, 'isCurrent'> {
  readonly authz: BackendName;
  /** Whether the tags are those of the token, and so change with it. */
  readonly hasTokenTags: boolean;
  readonly address: string;
  /** Only for an MQTT client. */
  readonly clientId?: string | undefined;
}

export interface Backend {
  /** A rejection counts as a refusal. */
  identify(credentials: Credentials): Promise<Identity | Refusal>;
  /** The user whose permissions this back end decides. Undefined if it does not know the name. */
  userFor(facts: LoginFacts): User | undefined;
  close?(): void;
}
