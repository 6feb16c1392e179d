import { randomUUID } from 'node:crypto';
import { Refusal } from '../../protocols/amqp091/client/link.ts';
import type { AmqpUri } from '../../protocols/amqp091/client/uri.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { RemoteEnd } from '../ends/remote-end.ts';
import type { Plan } from './definitions.ts';
import { LeftAtSource } from './report.ts';

/** The most that RabbitMQ can be set to take. */
const MAX_BODY_BYTES = 512 * 1024 * 1024;
const NOT_ALLOWED = 530;

/** The AMQP side of the source. */
export class SourceBroker {
  /** Unique, so that this run can look for its own connection in Leveret. */
  private readonly connectionName = `leveret migrate ${randomUUID()}`;
  /** One connection for counting, to the vhost that was asked for last. */
  private shared: { readonly vhost: string; readonly end: Promise<RemoteEnd> } | undefined;

  constructor(private readonly uri: AmqpUri) {}

  async connect(vhost: string): Promise<RemoteEnd> {
    try {
      return await RemoteEnd.dial({ ...this.uri, vhost }, { name: this.connectionName, maxBodyBytes: MAX_BODY_BYTES });
    } catch (error) {
      if (!(error instanceof Refusal && error.code === NOT_ALLOWED)) throw error;
      throw new LeftAtSource(`the source does not let this user into the vhost: ${error.replyText}`);
    }
  }

  /** The caller does not close it. */
  async sharedEnd(vhost: string): Promise<RemoteEnd> {
    if (this.shared?.vhost !== vhost) await this.close();
    this.shared ??= { vhost, end: this.connect(vhost) };
    return this.shared.end;
  }

  /** Throws unless the AMQP address leads to the broker whose API was surveyed, and not to Leveret. */
  async checkIdentity({ source, target }: Plan, vhosts: string[]): Promise<void> {
    const end = await this.firstOpen(vhosts);
    if (!end) return;
    const connections = await target.api.get<{ user_provided_name?: string }[]>(
      '/connections?columns=user_provided_name',
    );
    if (connections.some(({ user_provided_name: name }) => name === this.connectionName))
      throw new InvalidInput('--from leads to the broker that is to get the messages, and it cannot be its own source');
    const { cluster_name: expected } = source.overview;
    if (end.clusterName !== expected)
      throw new InvalidInput(`--from leads to the broker '${end.clusterName}', but --from-api to '${expected}'`);
  }

  async close(): Promise<void> {
    const end = await this.shared?.end.catch(() => undefined);
    this.shared = undefined;
    await end?.close();
  }

  private async firstOpen(vhosts: string[]): Promise<RemoteEnd | undefined> {
    for (const vhost of vhosts) {
      try {
        return await this.sharedEnd(vhost);
      } catch (error) {
        if (!(error instanceof LeftAtSource)) throw error;
      }
    }
    return undefined;
  }
}
