import { integerOf, stringOf } from '../../message/field.ts';
import { inTurns, type TurnClock } from '../../runtime/turns.ts';
import { type AppliedPolicy, withPolicy } from '../queue/policy.ts';
import { Queue } from '../queue/queue.ts';
import type { Exchange } from '../vhost/exchange.ts';
import { foreignKeysOf, isAimedAt, type Policies, type Policy, type PolicyLevel } from '../vhost/policies.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { PolicyConsequences, Subject } from './answers.ts';
import { policyLosses } from './policy-losses.ts';
import { addTo, Grouping, sampleOf, subjectFor } from './samples.ts';

const ALTERNATE_KEY = 'alternate-exchange';

export interface PolicyChange {
  readonly level: PolicyLevel;
  readonly name: string;
  /** Undefined for a deletion. */
  readonly policy: Policy | undefined;
}

/** Puts the change to a copy of the vhost's policies, and compares what the two give each queue and exchange. */
export async function policyConsequences(
  vhost: VirtualHost,
  change: PolicyChange,
  clock: TurnClock,
): Promise<PolicyConsequences> {
  const comparison = new Comparison(vhost.policies.copy(), change);
  await inTurns(clock, vhost.queues.values(), (queue) => comparison.add(queue));
  // No key of an operator policy means anything to an exchange.
  if (change.level === 'user') await inTurns(clock, vhost.exchanges.values(), (exchange) => comparison.add(exchange));
  return { ...comparison.result, ...(await policyLosses(vhost, comparison.draft, clock)) };
}

class Comparison {
  readonly draft: Policies;
  /** The policies without the one that is changed, to find what else matches. */
  private readonly others: Policies;
  private readonly covers = sampleOf<Subject>();
  private readonly stopsCovering = new Grouping<{ policy: string | null }>();
  private readonly overrides = new Grouping<{ policy: string; tie: boolean }>();
  private readonly overriddenBy = new Grouping<{ policy: string; tie: boolean }>();
  private readonly unfit = new Grouping<{ type: string; keys: string[] }>();
  private readonly settings = new Grouping<{ key: string; before: unknown; after: unknown }>();
  private readonly overruled = new Grouping<{ key: string; value: unknown }>();

  constructor(
    private readonly present: Policies,
    private readonly change: PolicyChange,
  ) {
    this.others = present.copy();
    this.others.delete(change.level, change.name);
    this.draft = this.others.copy();
    if (change.policy) this.draft.set(change.level, change.policy);
  }

  get result() {
    return {
      covers: this.covers,
      stops_covering: this.stopsCovering.groups,
      overrides: this.overrides.groups,
      overridden_by: this.overriddenBy.groups,
      unfit: this.unfit.groups,
      settings: this.settings.groups,
      overruled: this.overruled.groups,
    };
  }

  add(thing: Queue | Exchange): void {
    const { level, name, policy } = this.change;
    const subject = subjectFor(thing);
    const [before, after] = [appliedTo(thing, this.present), appliedTo(thing, this.draft)];
    const [was, willBe] = [this.nameIn(before), this.nameIn(after)];
    if (was === name && willBe !== name) this.stopsCovering.add({ policy: willBe ?? null }, subject);
    if (willBe === name) addTo(this.covers, subject);
    if (policy && this.draft.matches(level, name, thing.name)) this.rank(thing, policy, willBe === name);
    if (was !== name && willBe !== name) return;

    const keys = Object.keys({ ...before.definition, ...after.definition });
    const [old, next] = [settingsOf(thing, before, keys), settingsOf(thing, after, keys)];
    for (const [key, value] of next) {
      if (value !== old.get(key)) this.settings.add({ key, before: old.get(key), after: value }, subject);
      const asked = willBe === name ? policy?.definition[key] : undefined;
      if (asked !== undefined && value !== null && value !== asked) this.overruled.add({ key, value }, subject);
    }
  }

  /** For something whose name the policy matches: which policy it wins over, or why it does not apply. */
  private rank(thing: Queue | Exchange, policy: Policy, isApplied: boolean): void {
    const type = thing instanceof Queue ? thing.type : undefined;
    if (!isAimedAt(policy, type)) return;
    const keys = type ? foreignKeysOf(policy, type) : [];
    if (type && keys.length > 0) {
      this.unfit.add({ type: type.name, keys }, subjectFor(thing));
      return;
    }
    const rivalName = this.nameIn(appliedTo(thing, this.others));
    const rival = rivalName === undefined ? undefined : this.others.find(this.change.level, rivalName);
    if (!rival) return;
    const grouping = isApplied ? this.overrides : this.overriddenBy;
    grouping.add({ policy: rival.name, tie: rival.priority === policy.priority }, subjectFor(thing));
  }

  private nameIn(applied: AppliedPolicy): string | undefined {
    return this.change.level === 'user' ? applied.name : applied.operatorName;
  }
}

function appliedTo(thing: Queue | Exchange, policies: Policies): AppliedPolicy {
  return thing instanceof Queue ? policies.forQueue(thing.name, thing.type) : policies.forExchange(thing.name);
}

/** The values in force under a policy, for those of the keys that mean something to this kind of thing. */
function settingsOf(thing: Queue | Exchange, applied: AppliedPolicy, keys: string[]): Map<string, unknown> {
  if (!(thing instanceof Queue)) return new Map([[ALTERNATE_KEY, thing.alternateUnder(applied) ?? null]]);
  const merged = withPolicy(thing.definition.arguments, applied.definition, thing.type);
  const valueAt = (key: string) => integerOf(merged.get(`x-${key}`)) ?? stringOf(merged.get(`x-${key}`)) ?? null;
  return new Map(keys.filter((key) => key !== ALTERNATE_KEY).map((key) => [key, valueAt(key)]));
}
