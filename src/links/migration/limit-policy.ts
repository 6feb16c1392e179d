// A quorum queue drops a message that comes back at its delivery limit, and a kill gives back even those that the command
// has not read yet. So while such a queue is read, an operator policy at the source raises its default limit.
import { literally } from '../../runtime/pattern/pattern.ts';
import { ApiRefusal, undefinedIfNotFound } from './api.ts';
import type { Plan } from './definitions.ts';
import { givenLimitsOf, type Item, isLimitPolicy, isOperatorPolicy, LIMIT_POLICY, type ListedQueue } from './survey.ts';

/** Only one operator policy applies to a queue, and this must displace no other. */
const PRIORITY = -1_000_000;

const routeOf = (vhost: string): string => `/operator-policies/${encodeURIComponent(vhost)}/${LIMIT_POLICY.name}`;

/** In each vhost the policy covers one queue at a time. A run that stops leaves it, and the next removes it. */
export class LimitPolicy {
  private readonly vhosts: Set<string>;
  private readonly others: Item[];

  constructor(private readonly plan: Plan) {
    const isChosen = ({ vhost }: Item): boolean => vhost === (plan.vhost ?? vhost);
    const policies = plan.source.definitions.parameters?.filter(isOperatorPolicy).filter(isChosen) ?? [];
    this.vhosts = new Set(policies.filter(isLimitPolicy).map(({ vhost = '' }) => vhost));
    this.others = policies.filter((policy) => !isLimitPolicy(policy));
  }

  /** Resolves with whether the limit is sure to be raised. One that an argument or another policy sets is not. */
  async cover(queue: ListedQueue): Promise<boolean> {
    const { vhost, name } = queue;
    if (givenLimitsOf(queue).length > 0) return false;
    const scope = { pattern: `^${literally(name)}$`, 'apply-to': 'quorum_queues', priority: PRIORITY };
    const definition = { 'delivery-limit': LIMIT_POLICY.limit };
    try {
      await this.plan.source.api.put(routeOf(vhost), { ...scope, definition });
    } catch (error) {
      // RabbitMQ can be set to refuse changes to operator policies.
      if (error instanceof ApiRefusal && error.status < 500) return false;
      throw error;
    }
    this.vhosts.add(vhost);
    // The source lists a queue's policy only once it has figures for the queue.
    const isKnown = queue.effective_policy_definition !== undefined;
    return isKnown && !this.others.some((policy) => policy.vhost === vhost);
  }

  /** Call once the source has back all that it is to keep. */
  async remove(): Promise<void> {
    for (const vhost of this.vhosts) {
      try {
        await this.plan.source.api.delete(routeOf(vhost)).catch(undefinedIfNotFound);
        this.vhosts.delete(vhost);
      } catch (error) {
        if (!(error instanceof ApiRefusal)) throw error;
      }
    }
  }

  /** Someone who stays with the source must know that a queue there has no useful delivery limit. */
  reportRemaining(): void {
    const text =
      "it is still at the source, where it raises a queue's delivery limit. Finish a run, or delete it there";
    for (const vhost of this.vhosts)
      this.plan.report.note(`operator policy '${LIMIT_POLICY.name}' in vhost '${vhost}'`, text);
  }
}
