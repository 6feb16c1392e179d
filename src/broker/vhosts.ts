import { InvalidInput } from '../runtime/invalid-input.ts';
import type { Register } from '../store/catalog.ts';
import type { Store } from '../store/store.ts';
import type { Policy, PolicyLevel } from '../vhost/policies.ts';
import { PLAIN_PROFILE, type Surroundings, type VhostProfile } from '../vhost/surroundings.ts';
import { VirtualHost } from '../vhost/vhost.ts';
import type { Clients } from './clients.ts';
import type { Users } from './users.ts';

export interface VhostsParts {
  readonly store: Store;
  readonly surroundings: Surroundings;
  readonly users: Users;
  readonly clients: Clients;
  readonly maxVhosts: number;
}

/** A broker's vhosts, with what operators say about each. A change is safe when the journal is next synced. */
export class Vhosts {
  private readonly byName = new Map<string, VirtualHost>();
  private readonly opening = new Map<string, Promise<VirtualHost>>();
  private readonly profiles: Register<{ vhost: string; profile: VhostProfile }>;
  private readonly policies: Register<{ vhost: string; level: PolicyLevel; policy: Policy }>;

  constructor(private readonly parts: VhostsParts) {
    this.profiles = parts.store.catalog.register('vhost');
    this.policies = parts.store.catalog.register('policy');
  }

  get all(): VirtualHost[] {
    return [...this.byName.values()];
  }

  find(name: string): VirtualHost | undefined {
    return this.byName.get(name);
  }

  /** With its policies in place before any of its queues, so that what expired during the stop goes where it should. */
  async recover(name: string): Promise<void> {
    await this.open(name, (vhost) => {
      vhost.profile = this.profiles.stored.find((stored) => stored.vhost === name)?.profile ?? PLAIN_PROFILE;
      for (const stored of this.policies.stored) {
        if (stored.vhost === name) vhost.policies.set(stored.level, stored.policy);
      }
    });
  }

  /** Creates it, if it is not there. */
  async add(name: string): Promise<VirtualHost> {
    const existing = this.byName.get(name) ?? this.opening.get(name);
    if (existing) return existing;
    this.checkRoomFor(1);
    const opened = this.open(name).finally(() => this.opening.delete(name));
    this.opening.set(name, opened);
    return opened;
  }

  checkRoomFor(count: number): void {
    const { maxVhosts } = this.parts;
    if (count > 0 && this.byName.size + this.opening.size + count > maxVhosts) {
      throw new InvalidInput(`cannot create a vhost: the vhost limit of ${maxVhosts} is reached`);
    }
  }

  describe(vhost: VirtualHost, changes: Partial<VhostProfile>): void {
    vhost.profile = { ...vhost.profile, ...changes };
    this.profiles.put([vhost.name], { vhost: vhost.name, profile: vhost.profile });
  }

  delete(vhost: VirtualHost): void {
    const { clients, users, store } = this.parts;
    const { name } = vhost;
    this.byName.delete(name);
    vhost.freeze();
    clients.dismiss((access) => access.vhost === name, `vhost '${name}' is deleted`);
    for (const user of users.all) users.exclude(user, name);
    for (const level of ['user', 'operator'] as const) {
      for (const policy of vhost.policies.list(level)) this.policies.delete([name, level, policy.name]);
    }
    this.profiles.delete([name]);
    vhost.destroy();
    store.deleteVhost(name);
  }

  /** In force for new queues and exchanges at once, and for those that exist after the vhost's `applyPolicies`. */
  setPolicy(vhost: VirtualHost, level: PolicyLevel, policy: Policy): void {
    vhost.policies.set(level, policy);
    this.policies.put([vhost.name, level, policy.name], { vhost: vhost.name, level, policy });
  }

  deletePolicy(vhost: VirtualHost, level: PolicyLevel, name: string): void {
    vhost.policies.delete(level, name);
    this.policies.delete([vhost.name, level, name]);
  }

  /** Closes each vhost and opens it again from the store, as a restart would. They must have no clients. */
  async reopen(): Promise<void> {
    const closed = this.all;
    this.byName.clear();
    for (const vhost of closed) vhost.close();
    await this.parts.store.journal.synced();
    for (const { name, queues, profile, policies, tap } of closed) {
      for (const queue of queues.values()) queue.forget();
      await this.open(name, (vhost) => {
        vhost.profile = profile;
        vhost.tap.trace = tap.trace;
        for (const level of ['user', 'operator'] as const) {
          for (const policy of policies.list(level)) vhost.policies.set(level, policy);
        }
      });
    }
  }

  /** Resolves when none is being opened. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.opening.values());
  }

  private async open(name: string, prepare?: (vhost: VirtualHost) => void): Promise<VirtualHost> {
    const vhost = new VirtualHost(name, await this.parts.store.openVhost(name), this.parts.surroundings);
    prepare?.(vhost);
    try {
      await vhost.open();
    } catch (error) {
      vhost.close();
      throw error;
    }
    this.byName.set(name, vhost);
    return vhost;
  }
}
