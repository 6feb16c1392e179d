import { hashPassword, NO_PASSWORD } from '../../auth/passwords.ts';
import type { Right } from '../../auth/rights.ts';
import { Pattern } from '../../runtime/pattern/pattern.ts';
import type { VhostProfile } from '../vhost/context.ts';
import type { Policy } from '../vhost/policies.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { Broker } from './broker.ts';
import type { VhostInitializer } from './vhosts.ts';

interface ForVhosts {
  readonly vhostPattern: string;
}

interface VhostUser {
  readonly username: string;
  /** Without a password, the user cannot log in with one. */
  readonly password: string | undefined;
  readonly tags: readonly string[];
  readonly rights: Readonly<Record<Right, string>>;
}

/** What a vhost is given when it is created, if its name matches. */
export interface VhostDefaults {
  /** Only the first entry that matches applies. */
  readonly limits: readonly (ForVhosts & Pick<VhostProfile, 'limits'>)[];
  /** Operator policies. */
  readonly policies: readonly (ForVhosts & { readonly policy: Policy })[];
  readonly users: readonly (ForVhosts & VhostUser)[];
}

export class ConfiguredVhostInitializer implements VhostInitializer {
  constructor(
    private readonly broker: Broker,
    private readonly defaults: VhostDefaults,
  ) {}

  limitsFor(vhostName: string): VhostProfile['limits'] | undefined {
    return matching(this.defaults.limits, vhostName)[0]?.limits;
  }

  usernamesFor(vhostName: string): string[] {
    return matching(this.defaults.users, vhostName).map(({ username }) => username);
  }

  initialize(vhost: VirtualHost): void {
    const { vhosts, users, settings } = this.broker;
    const limits = this.limitsFor(vhost.name);
    if (limits) vhosts.catalog.updateProfile(vhost, { limits });
    for (const { policy } of matching(this.defaults.policies, vhost.name))
      vhosts.catalog.setPolicy(vhost, 'operator', policy);
    for (const { username, password, tags, rights } of matching(this.defaults.users, vhost.name)) {
      // A user who exists keeps the password and tags that they have now.
      if (!users.find(username)) {
        const hashed = password === undefined ? NO_PASSWORD : hashPassword(password, settings.passwordHashing);
        users.put({ name: username, password: hashed, tags, limits: {} });
      }
      users.permit({ user: username, vhost: vhost.name, ...rights });
    }
  }
}

function matching<Default extends ForVhosts>(defaults: readonly Default[], vhostName: string): Default[] {
  return defaults.filter(({ vhostPattern }) => new Pattern(vhostPattern).matches(vhostName));
}
