// A quorum queue drops a message that comes back at its delivery limit, and a migration gives messages back. So a queue is
// read only while its limit is out of reach. An operator policy at the source raises the default limit, and no other.
import { setTimeout as sleep } from 'node:timers/promises';
import { literally } from '../../runtime/pattern/pattern.ts';
import { ApiRefusal, undefinedIfNotFound } from './api.ts';
import type { Plan } from './definitions.ts';
import { LeftAtSource, orAllowLoss } from './report.ts';
import {
  deliveryLimitOf,
  givenLimitsOf,
  type Item,
  isLimitPolicy,
  isOperatorPolicy,
  LIMIT_POLICY,
  type ListedQueue,
  queueOf,
  settingOf,
} from './survey.ts';

/** Only one operator policy applies to a queue, and this must displace no other. */
const PRIORITY = -1_000_000;
const FIGURES_WAIT_MS = 15_000;
const POLL_MS = 500;

const riskAt = (limit: number): string =>
  `if the command were interrupted, the source would drop or dead-letter the messages at its delivery limit of ${limit}`;

const routeOf = (vhost: string): string => `/operator-policies/${encodeURIComponent(vhost)}/${LIMIT_POLICY.name}`;

/** In each vhost the policy covers one queue at a time. A run that stops leaves it, and the next removes it. */
export class LimitPolicy {
  private readonly vhosts: Set<string>;

  constructor(private readonly plan: Plan) {
    const isChosen = ({ vhost }: Item): boolean => vhost === (plan.vhost ?? vhost);
    const policies = plan.source.definitions.parameters?.filter(isLimitPolicy).filter(isChosen) ?? [];
    this.vhosts = new Set(policies.map(({ vhost = '' }) => vhost));
  }

  /** Why the policy cannot raise this queue's limit. Of two limits the source takes the lower, and any before none. */
  obstacleTo(queue: ListedQueue): string | undefined {
    const limit = deliveryLimitOf(queue, this.plan.source);
    if (limit === Infinity) return undefined;
    const operatorPolicy = queue.operator_policy !== LIMIT_POLICY.name && queue.operator_policy;
    const isRaisable = !operatorPolicy || settingOf(queue, 'delivery-limit') !== undefined;
    if (isRaisable && givenLimitsOf(queue).length === 0) return undefined;
    if (queue.arguments['x-delivery-limit'] === limit)
      return orAllowLoss(riskAt(limit), 'No policy raises x-delivery-limit, so consume it at the source');
    const policies = [queue.policy, operatorPolicy].flatMap((name) => (name ? `'${name}'` : [])).join(' and ');
    const remedy = `Set delivery-limit to ${LIMIT_POLICY.limit} in the source's policy ${policies} for the migration`;
    return orAllowLoss(riskAt(limit), remedy);
  }

  /** Raises the queue's limit if it has one. Resolves with the obstacle if that cannot be done. */
  async cover(listed: ListedQueue): Promise<string | undefined> {
    if (listed.type !== 'quorum') return undefined;
    const queue = await this.withPolicies(listed);
    const [{ vhost, name }, limit] = [queue, deliveryLimitOf(queue, this.plan.source)];
    const obstacle = this.obstacleTo(queue);
    if (obstacle || limit === Infinity) return obstacle;
    const scope = { pattern: `^${literally(name)}$`, 'apply-to': 'quorum_queues', priority: PRIORITY };
    const definition = { 'delivery-limit': LIMIT_POLICY.limit };
    try {
      await this.plan.source.api.put(routeOf(vhost), { ...scope, definition });
    } catch (error) {
      // RabbitMQ can be set to refuse changes to operator policies.
      if (!(error instanceof ApiRefusal && error.status < 500)) throw error;
      return orAllowLoss(riskAt(limit), 'Set delivery-limit to -1 by a policy at the source');
    }
    this.vhosts.add(vhost);
    return undefined;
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

  /** The source lists a new queue's policies only once it has figures for the queue. */
  private async withPolicies(listed: ListedQueue): Promise<ListedQueue> {
    const { api, definitions } = this.plan.source;
    const policies = [...(definitions.policies ?? []), ...(definitions.parameters ?? []).filter(isOperatorPolicy)];
    if (!policies.some((policy) => policy.vhost === listed.vhost && !isLimitPolicy(policy))) return listed;
    let queue = listed;
    for (let waitedMs = 0; queue.effective_policy_definition === undefined; waitedMs += POLL_MS) {
      if (waitedMs >= FIGURES_WAIT_MS)
        throw new LeftAtSource('the source does not list its policies yet. Run this again');
      await sleep(POLL_MS);
      queue = (await queueOf(api, listed)) ?? listed;
    }
    return queue;
  }
}
