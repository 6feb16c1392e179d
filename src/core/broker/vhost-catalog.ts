import type { Catalog, CatalogTable } from '../../storage/catalog/catalog.ts';
import { PLAIN_PROFILE, type VhostProfile } from '../vhost/context.ts';
import { POLICY_LEVELS, type Policy, type PolicyLevel } from '../vhost/policies.ts';
import type { VirtualHost } from '../vhost/vhost.ts';

/** Stores each vhost's profile and policies. A change is safe once the store's journal is next synced. */
export class VhostCatalog {
  private readonly profiles: CatalogTable<{ vhost: string; profile: VhostProfile }>;
  private readonly policies: CatalogTable<{ vhost: string; level: PolicyLevel; policy: Policy }>;
  /** The vhosts whose records were read from the store, and whose queues may not follow them yet. */
  private readonly changed = new Set<VirtualHost>();

  constructor(catalog: Catalog, findVhost: (name: string) => VirtualHost | undefined) {
    const change = (name: string, how: (vhost: VirtualHost) => void): void => {
      const vhost = findVhost(name);
      if (!vhost) return;
      how(vhost);
      this.changed.add(vhost);
    };
    this.profiles = catalog.register('vhost', {
      put: ({ vhost, profile }) => change(vhost, (found) => Object.assign(found, { profile })),
      delete: ({ vhost }) => change(vhost, (found) => Object.assign(found, { profile: PLAIN_PROFILE })),
    });
    this.policies = catalog.register('policy', {
      put: ({ vhost, level, policy }) => change(vhost, ({ policies }) => policies.set(level, policy)),
      delete: ({ vhost, level, policy }) => change(vhost, ({ policies }) => policies.delete(level, policy.name)),
    });
  }

  updateProfile(vhost: VirtualHost, changes: Partial<VhostProfile>): void {
    vhost.profile = { ...vhost.profile, ...changes };
    this.profiles.put([vhost.name], { vhost: vhost.name, profile: vhost.profile });
  }

  /** The policy holds for new queues and exchanges at once, and for existing ones after the vhost's `applyPolicies`. */
  setPolicy(vhost: VirtualHost, level: PolicyLevel, policy: Policy): void {
    if ('ha-mode' in policy.definition) vhost.advisor?.warn('mirroring', { policy: policy.name });
    vhost.policies.set(level, policy);
    this.policies.put([vhost.name, level, policy.name], { vhost: vhost.name, level, policy });
  }

  deletePolicy(vhost: VirtualHost, level: PolicyLevel, name: string): void {
    vhost.policies.delete(level, name);
    this.policies.delete([vhost.name, level, name]);
  }

  deleteAllOf({ name, policies }: VirtualHost): void {
    for (const level of POLICY_LEVELS) {
      for (const policy of policies.list(level)) this.policies.delete([name, level, policy.name]);
    }
    this.profiles.delete([name]);
  }

  /** Applies the policies that have been read from the store. */
  async applyChanges(): Promise<void> {
    for (const vhost of this.changed) {
      this.changed.delete(vhost);
      await vhost.applyPolicies();
    }
  }
}
