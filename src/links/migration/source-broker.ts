import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringOf } from '../../message/field.ts';
import { Refusal } from '../../protocols/amqp091/client/connection.ts';
import type { AmqpUri } from '../../protocols/amqp091/client/uri.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { monotonicMs } from '../../runtime/real-time.ts';
import { RemoteEnd } from '../ends/remote-end.ts';
import type { Api } from './api.ts';
import type { Plan } from './definitions.ts';
import { LeftAtSource } from './report.ts';

/** The most that RabbitMQ can be set to take. */
const MAX_BODY_BYTES = 512 * 1024 * 1024;
const NOT_ALLOWED = 530;
const NAME_PREFIX = 'leveret migrate ';
const POLL_MS = 1000;

interface ListedConnection {
  readonly user_provided_name?: string;
  readonly vhost?: string;
}

const connectionsOf = (api: Api): Promise<ListedConnection[]> =>
  api.get('/connections?columns=user_provided_name,vhost');

/** The AMQP side of the source. */
export class SourceBroker {
  /** Unique, so that this run can look for its own connection in Leveret. */
  private readonly connectionName = NAME_PREFIX + randomUUID();
  /** One connection for counting, to the vhost that was asked for last. */
  private shared: { readonly vhost: string; readonly end: Promise<RemoteEnd> } | undefined;

  constructor(readonly uri: AmqpUri) {}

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
    if ((await connectionsOf(target.api)).some(({ user_provided_name: name }) => name === this.connectionName))
      throw new InvalidInput('--from leads to the broker that is to get the messages, and it cannot be its own source');
    const { cluster_name: expected } = source.overview;
    // The end's own `clusterName` is the one for federation, which a Leveret makes unique.
    const name = stringOf(end.serverProperties.get('cluster_name'));
    if (name !== expected)
      throw new InvalidInput(`--from leads to the broker '${name}', but --from-api to '${expected}'`);
  }

  /** Two runs would take turns at a queue's messages, and so mix their order. */
  async untilOnlyRun({ source, vhost }: Plan, deadlineMs: number): Promise<void> {
    const isOtherRun = ({ user_provided_name: name, vhost: its }: ListedConnection): boolean =>
      String(name).startsWith(NAME_PREFIX) && name !== this.connectionName && its === (vhost ?? its);
    while ((await connectionsOf(source.api)).some(isOtherRun)) {
      if (monotonicMs() >= deadlineMs)
        throw new InvalidInput(
          "another 'leveret migrate' is connected to the source. If it was cut off, the source notices within a minute",
        );
      await sleep(POLL_MS);
    }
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
