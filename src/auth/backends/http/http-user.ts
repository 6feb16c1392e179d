import { Semaphore } from '../../../runtime/semaphore.ts';
import { errorText } from '../../../runtime/startup-error.ts';
import type { Kind, Right } from '../../rights.ts';
import type { NamedClient } from '../../user.ts';
import type { BackendContext, LoginFacts } from '../backend.ts';
import { ExternalUser } from '../external-user.ts';
import type { Ask, Subject } from './questions.ts';
import { RecentAnswers } from './recent-answers.ts';

/** So that one login cannot take all the sockets to the service. */
const MAX_QUESTIONS_AT_ONCE = 8;

/** A user whose permissions the HTTP back end's service decides. */
export class HttpUser extends ExternalUser {
  private readonly allowedVhosts = new Set<string>();
  private readonly answers: RecentAnswers;
  private readonly turns = new Semaphore(MAX_QUESTIONS_AT_ONCE);
  private failures = 0;

  constructor(
    facts: LoginFacts,
    private readonly ask: Ask,
    private readonly context: BackendContext,
  ) {
    super(facts, context.findUser(facts.name));
    this.answers = new RecentAnswers(context.clocks.monotonic);
  }

  override get hasTopicPermissions(): boolean {
    return true;
  }

  override get asksAnotherServer(): boolean {
    return true;
  }

  override mayEnter(vhost: string): boolean {
    return this.allowedVhosts.has(vhost);
  }

  override async askToEnter(vhosts: readonly string[]): Promise<void> {
    const { address: ip, clientId } = this.facts;
    const askAbout = async (vhost: string): Promise<void> => {
      const fields = { vhost, ip, ...(clientId !== undefined && { client_id: clientId }) };
      if (await this.askService('vhost', fields)) this.allowedVhosts.add(vhost);
    };
    await Promise.all(vhosts.map(askAbout));
  }

  override allows(vhost: string, right: Right, kind: Kind, name: string, client?: NamedClient): boolean {
    // The lengths keep apart names that would join to the same text.
    const key = `${right} ${kind} ${vhost.length} ${vhost}${name}`;
    return this.answers.fresh(key) ?? this.decide(key, 'resource', resourceFields(vhost, right, kind, name, client));
  }

  override askAgain(vhost: string, right: Right, kind: Kind, name: string, client?: NamedClient): Promise<boolean> {
    return this.request('resource', resourceFields(vhost, right, kind, name, client));
  }

  override allowsTopic(
    vhost: string,
    right: 'write' | 'read',
    exchange: string,
    routingKey: string,
    client?: NamedClient,
  ): boolean {
    const key = `${right} topic ${vhost.length} ${exchange.length} ${vhost}${exchange}${routingKey}`;
    return (
      this.answers.fresh(key) ??
      this.decide(key, 'topic', {
        vhost,
        resource: 'topic',
        name: exchange,
        permission: right,
        routing_key: routingKey,
        'variable_map.username': this.name,
        'variable_map.vhost': vhost,
        ...(client && { 'variable_map.client_id': client.id }),
      })
    );
  }

  override onRefused(): void {
    this.answers.forgetRefusals();
  }

  override forgetAnswers(): void {
    this.answers.forgetAll();
  }

  private decide(key: string, subject: Subject, fields: Record<string, string>): boolean {
    return this.answers.askOrRenew(key, () => this.askService(subject, fields));
  }

  /** Resolves with undefined if the service fails. */
  private askService(subject: Subject, fields: Record<string, string>): Promise<boolean | undefined> {
    const failuresBefore = this.failures;
    return this.turns.run(1, async () => {
      // Questions that have waited behind a failed one fail with it, or each would take a timeout of its own.
      if (this.failures > failuresBefore) return undefined;
      try {
        return await this.request(subject, fields);
      } catch (error) {
        this.failures++;
        this.context.logger.warn({ user: this.name, cause: errorText(error) }, 'The HTTP login back end failed');
        return undefined;
      }
    });
  }

  private async request(subject: Subject, fields: Record<string, string>): Promise<boolean> {
    const { name: username, tags } = this.facts;
    return (await this.ask(subject, { username, ...fields, tags: tags.join(' ') })).isAllowed;
  }
}

function resourceFields(
  vhost: string,
  permission: Right,
  resource: Kind,
  name: string,
  client?: NamedClient,
): Record<string, string> {
  return { vhost, resource, name, permission, ...(client && { client_id: client.id }) };
}
