import type { Scenario } from './harness/scenario.ts';
import { channelErrors } from './topics/channel-errors.ts';
import { commitOrder } from './topics/commit-order.ts';
import { connectionErrors } from './topics/connection-errors.ts';
import { consistentHash } from './topics/consistent-hash.ts';
import { consuming } from './topics/consuming.ts';
import { deadLettering } from './topics/dead-lettering.ts';
import { declaring } from './topics/declaring.ts';
import { deprecatedFeatures } from './topics/deprecated-features.ts';
import { directReplyTo } from './topics/direct-reply-to.ts';
import { equivalence } from './topics/equivalence.ts';
import { expiry } from './topics/expiry.ts';
import { handshake } from './topics/handshake.ts';
import { knownFaults } from './topics/known-faults.ts';
import { lifetimes } from './topics/lifetimes.ts';
import { limitsAndPriorities } from './topics/limits-and-priorities.ts';
import { publishing } from './topics/publishing.ts';
import { quorumQueues } from './topics/quorum-queues.ts';
import { routing } from './topics/routing.ts';
import { streams } from './topics/streams.ts';
import { transactions } from './topics/transactions.ts';

/** The scenarios, by the name of their file in recordings/. */
export const topics: Record<string, Scenario[]> = {
  handshake,
  'connection-errors': connectionErrors,
  'channel-errors': channelErrors,
  declaring,
  equivalence,
  lifetimes,
  routing,
  'consistent-hash': consistentHash,
  publishing,
  'direct-reply-to': directReplyTo,
  consuming,
  transactions,
  'commit-order': commitOrder,
  streams,
  expiry,
  'dead-lettering': deadLettering,
  'limits-and-priorities': limitsAndPriorities,
  'quorum-queues': quorumQueues,
  'deprecated-features': deprecatedFeatures,
  'known-faults': knownFaults,
};
