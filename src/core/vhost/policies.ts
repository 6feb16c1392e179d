import { groupBy } from '../../runtime/multimap.ts';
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

const byRank = (a: Policy, b: Policy): number => b.priority - a.priority || (a.name < b.name ? -1 : 1);

/** Whether a policy's `apply-to` takes in queues of this type or, without a type, exchanges. */
export function isAimedAt({ applyTo }: Policy, type: QueueType | undefined): boolean {
  return applyTo === 'all' || (type ? applyTo === 'queues' || applyTo === type.policyTarget : applyTo === 'exchanges');
}

/** With any of these keys, none of the policy applies to queues of this type. */
export function foreignKeysOf({ definition }: Policy, type: QueueType): string[] {
  return type.foreignPolicyKeys.filter((key) => key in definition);
}

/** The policies of one level, grouped by the text that a name must start with, so that a name is tried against few. */
class PolicyIndex {
  /** Highest priority first, here and in each group. */
  readonly all: Compiled[];
  private readonly byPrefix: Map<string, Compiled[]>;
  private readonly prefixLengths: Set<number>;

  constructor(policies: Iterable<Compiled>) {
    this.all = [...policies].sort(byRank);
    this.byPrefix = groupBy(this.all, ({ matcher }) => matcher.prefix);
    this.prefixLengths = new Set([...this.byPrefix.keys()].map(({ length }) => length));
  }

  bestFor(name: string, fits: (policy: Policy) => boolean): Policy | undefined {
    let best: Policy | undefined;
    for (const length of this.prefixLengths) {
      const found = this.byPrefix
        .get(name.slice(0, length))
        ?.find((policy) => policy.matcher.matches(name) && fits(policy));
      if (found && (!best || byRank(found, best) < 0)) best = found;
    }
    return best;
  }
}

/** A vhost's policies. At each level, only the matching policy with the highest priority applies. */
export class Policies {
  /** Rises with each change. */
  revision = 0;
  private readonly levels: Record<PolicyLevel, Map<string, Compiled>> = { user: new Map(), operator: new Map() };
  /** Each is built at its first use after a change. */
  private readonly indexes = new Map<PolicyLevel, PolicyIndex>();

  /** Highest priority first. */
  list(level: PolicyLevel): readonly Policy[] {
    return this.indexOf(level).all;
  }

  find(level: PolicyLevel, name: string): Policy | undefined {
    return this.levels[level].get(name);
  }

  /** Whether the pattern of that policy matches the name of a queue or an exchange. */
  matches(level: PolicyLevel, policyName: string, name: string): boolean {
    return this.levels[level].get(policyName)?.matcher.matches(name) ?? false;
  }

  /** For a dry run of a change. */
  copy(): Policies {
    const copy = new Policies();
    for (const level of POLICY_LEVELS) copy.levels[level] = new Map(this.levels[level]);
    return copy;
  }

  set(level: PolicyLevel, policy: Policy): void {
    const compiled = { ...policy, matcher: new Pattern(policy.pattern) };
    this.delete(level, policy.name);
    this.levels[level].set(policy.name, compiled);
  }

  delete(level: PolicyLevel, name: string): void {
    this.revision++;
    this.levels[level].delete(name);
    this.indexes.delete(level);
  }

  forQueue(name: string, type: QueueType): AppliedPolicy {
    return this.choose(name, (policy) => isAimedAt(policy, type) && foreignKeysOf(policy, type).length === 0);
  }

  forExchange(name: string): AppliedPolicy {
    if (name === '') return NO_POLICY;
    return this.choose(name, (policy) => isAimedAt(policy, undefined));
  }

  private indexOf(level: PolicyLevel): PolicyIndex {
    const index = this.indexes.get(level) ?? new PolicyIndex(this.levels[level].values());
    this.indexes.set(level, index);
    return index;
  }

  private choose(name: string, fits: (policy: Policy) => boolean): AppliedPolicy {
    const [user, operator] = POLICY_LEVELS.map((level) => this.indexOf(level).bestFor(name, fits));
    if (!user && !operator) return NO_POLICY;
    const definition = mergeDefinitions(user?.definition ?? {}, operator?.definition ?? {});
    return { name: user?.name, operatorName: operator?.name, definition };
  }
}
