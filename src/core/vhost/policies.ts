import { Pattern } from '../../runtime/pattern/pattern.ts';
import { type AppliedPolicy, mergeDefinitions, NO_POLICY, type PolicyDefinition } from '../queue/policy.ts';
import type { QueueType } from '../queue/queue-types.ts';

export const POLICY_TARGETS = ['all', 'exchanges', 'queues', 'classic_queues', 'quorum_queues', 'streams'] as const;

export interface Policy {
  readonly name: string;
  readonly pattern: string;
  readonly applyTo: (typeof POLICY_TARGETS)[number];
  readonly priority: number;
  readonly definition: PolicyDefinition;
}

/** An operator's policies put a ceiling on what users' policies and arguments ask for. */
export const POLICY_LEVELS = ['user', 'operator'] as const;
export type PolicyLevel = (typeof POLICY_LEVELS)[number];

type Compiled = Policy & { readonly matcher: Pattern };

/** A vhost's policies. At each level, only the matching policy with the highest priority applies. */
export class Policies {
  /** Rises with each change. */
  revision = 0;
  /** Highest priority first. */
  private readonly levels: Record<PolicyLevel, Compiled[]> = { user: [], operator: [] };

  list(level: PolicyLevel): readonly Policy[] {
    return this.levels[level];
  }

  find(level: PolicyLevel, name: string): Policy | undefined {
    return this.levels[level].find((policy) => policy.name === name);
  }

  set(level: PolicyLevel, policy: Policy): void {
    const compiled = { ...policy, matcher: new Pattern(policy.pattern) };
    this.delete(level, policy.name);
    this.levels[level].push(compiled);
    this.levels[level].sort((a, b) => b.priority - a.priority || (a.name < b.name ? -1 : 1));
  }

  delete(level: PolicyLevel, name: string): void {
    this.revision++;
    this.levels[level] = this.levels[level].filter((policy) => policy.name !== name);
  }

  forQueue(name: string, type: QueueType): AppliedPolicy {
    return this.choose(
      name,
      ({ applyTo, definition }) =>
        (applyTo === 'all' || applyTo === 'queues' || applyTo === type.policyTarget) &&
        !type.foreignPolicyKeys.some((key) => key in definition),
    );
  }

  forExchange(name: string): AppliedPolicy {
    if (name === '') return NO_POLICY;
    return this.choose(name, ({ applyTo }) => applyTo === 'all' || applyTo === 'exchanges');
  }

  private choose(name: string, fits: (policy: Policy) => boolean): AppliedPolicy {
    const [user, operator] = [this.levels.user, this.levels.operator].map((policies) =>
      policies.find((policy) => fits(policy) && policy.matcher.matches(name)),
    );
    if (!user && !operator) return NO_POLICY;
    const definition = mergeDefinitions(user?.definition ?? {}, operator?.definition ?? {});
    return { name: user?.name, operatorName: operator?.name, definition };
  }
}
