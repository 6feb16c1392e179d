// Notices what a client does that a later version of RabbitMQ treats differently.
import type { Submission } from '../../message/admission.ts';
import type { Advisor } from '../../runtime/advisor.ts';
import { requeues, type Verdict } from '../queue/verdict.ts';
import { DEFAULT_VERSION, type Version } from '../version/versions.ts';
import type { Delivery } from './deliveries.ts';

/** A limit that the configuration sets stays the same after an upgrade, so only the default one is of concern. */
export function adviseOnBodySize(advisor: Advisor, submission: Submission, limit: number, version: Version): void {
  const { bodyBytes, exchange } = submission;
  if (limit === version.maxBodyBytes && bodyBytes > DEFAULT_VERSION.maxBodyBytes)
    advisor.warn('largeMessage', { exchange });
}

/** `verdict` is the client's own, before a version has made a failure of it. */
export function adviseOnReturns(advisor: Advisor, deliveries: Delivery[], verdict: Verdict, version: Version): void {
  if (!requeues(verdict) || !version.everyReturnIsFailure) return;
  for (const { queue, entry } of deliveries) {
    const { countsDeliveries, deliveryLimit } = queue.settings;
    if (!countsDeliveries) continue;
    if (verdict === 'release' && entry.failures >= deliveryLimit) advisor.warn('nackLimit', { queue: queue.name });
    const isUnlimitedByDefault = deliveryLimit === Infinity && version.defaultDeliveryLimit === Infinity;
    if (isUnlimitedByDefault && entry.failures >= DEFAULT_VERSION.defaultDeliveryLimit)
      advisor.warn('deliveryLimit', { queue: queue.name });
  }
}
