import type { Guard } from '../../auth/rights.ts';
import { stringOf } from '../../message/field.ts';
import type { Message } from '../../message/message.ts';
import { Counter } from '../../runtime/counter.ts';
import type { ExchangeDefinition } from '../../storage/catalog/definitions.ts';
import type { Router } from '../exchange/router.ts';
import { type AppliedPolicy, NO_POLICY } from '../queue/policy.ts';
import type { Sink } from '../queue/sink.ts';
import type { Delays } from './delays.ts';
import type { RouteCache } from './route-cache.ts';

export type Target = Sink | Exchange;

export class Exchange {
  readonly name: string;
  readonly counter = new Counter();
  /** The name of the exchange that gets what matches no binding. The default exchange cannot be one. */
  alternate: string | undefined = undefined;
  policy = NO_POLICY;
  /** Only an `x-delayed-message` exchange has these. */
  delays: Delays | undefined = undefined;
  /** The number of the last routing that reached this exchange, so that a routing passes through it only once. */
  routedIn = 0;

  constructor(
    readonly definition: ExchangeDefinition,
    readonly router: Router<Target>,
    private readonly routeCache: RouteCache,
  ) {
    this.name = definition.name;
  }

  get policyName(): string | undefined {
    return this.policy.name;
  }

  /** Throws unless the publisher may use each of the message's keys. Keys count only at a topic exchange. */
  checkTopics({ routingKey, copyKeys }: Message, access: Guard): void {
    if (this.definition.type !== 'topic') return;
    const keys = [routingKey, ...(copyKeys?.cc ?? []), ...(copyKeys?.bcc ?? [])];
    for (const key of keys) access.checkTopic('write', this.name, key);
  }

  alternateUnder({ definition }: AppliedPolicy): string | undefined {
    const ofPolicy = definition['alternate-exchange'] as string | undefined;
    return (stringOf(this.definition.arguments.get('alternate-exchange')) ?? ofPolicy) || undefined;
  }

  applyPolicy(policy: AppliedPolicy): void {
    this.policy = policy;
    this.alternate = this.alternateUnder(policy);
    this.routeCache.clear();
  }
}
