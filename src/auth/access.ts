import { accessRefused, type BrokerError } from '../message/errors.ts';
import type { Guard, Right } from './rights.ts';
import { type Kind, subjectOf } from './rights.ts';
import type { NamedClient, User } from './user.ts';

/** What the default exchange is called in permissions and in URLs. */
export const DEFAULT_EXCHANGE_ALIAS = 'amq.default';

/** What one user may do in one vhost. */
export class Access implements Guard {
  /** An MQTT adapter sets this before its client does anything. */
  client: NamedClient | undefined = undefined;
  private isPreapproved = false;

  constructor(
    readonly user: User,
    readonly vhost: string,
  ) {}

  allows(right: Right, kind: Kind, name: string): boolean {
    return this.user.allows(this.vhost, right, kind, nameToCheck(kind, name), this.client);
  }

  check(right: Right, kind: Kind, name: string): void {
    if (!this.isPreapproved && !this.allows(right, kind, name)) {
      throw this.refusal(right, subjectOf(kind, nameToCheck(kind, name), this.vhost));
    }
  }

  allowsTopic(right: 'write' | 'read', exchange: string, routingKey: string): boolean {
    return this.user.allowsTopic(this.vhost, right, exchange, routingKey, this.client);
  }

  checkTopic(right: 'write' | 'read', exchange: string, routingKey: string): void {
    if (this.isPreapproved || this.allowsTopic(right, exchange, routingKey)) return;
    throw this.refusal(right, `topic '${routingKey}' in ${subjectOf('exchange', exchange, this.vhost)}`);
  }

  /** Like `allows`, but without the answers that the login remembers. Rejects if the login service fails. */
  askAgain(right: Right, kind: Kind, name: string): Promise<boolean> {
    return this.user.askAgain(this.vhost, right, kind, nameToCheck(kind, name), this.client);
  }

  /** Returns the error for a right that `askAgain` has not confirmed. No remembered answer may give it back. */
  revoke(right: Right, kind: Kind, name: string): BrokerError {
    this.user.forgetAnswers();
    return this.refusal(right, subjectOf(kind, nameToCheck(kind, name), this.vhost));
  }

  /** Runs a synchronous operation without `check` and `checkTopic`. The caller has checked all its rights earlier. */
  asPreapproved(operation: () => void): void {
    this.isPreapproved = true;
    try {
      operation();
    } finally {
      this.isPreapproved = false;
    }
  }

  private refusal(right: Right, subject: string): BrokerError {
    this.user.onRefused();
    return accessRefused(`${right} access to ${subject} refused for user '${this.user.name}'`);
  }
}

function nameToCheck(kind: Kind, name: string): string {
  return name === '' && kind === 'exchange' ? DEFAULT_EXCHANGE_ALIAS : name;
}
