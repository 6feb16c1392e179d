import { preconditionFailed } from '../../message/errors.ts';
import { type Field, type FieldTable, integerOf, stringOf } from '../../message/field.ts';
import { FanoutRouter } from './fanout.ts';
import type { Routable } from './router.ts';

export const FEDERATION_UPSTREAM_TYPE = 'x-federation-upstream';
export const RECEIVED_FROM = 'x-received-from';

/** A vhost of a broker, as federation's headers name it. */
export interface Site {
  readonly clusterName: string | undefined;
  readonly vhost: string | undefined;
}

/** Whether one of the hops in `x-received-from` or `x-bound-from` was at that site. */
export function hasVisited(hops: readonly Field[], { clusterName, vhost }: Site): boolean {
  if (clusterName === undefined || vhost === undefined) return false;
  return hops.some(
    ({ type, value }) =>
      type === 'F' && stringOf(value.get('cluster-name')) === clusterName && stringOf(value.get('vhost')) === vhost,
  );
}

/** Whether a message has a hop left, and has not been at the downstream before. */
export function mayForward(headers: FieldTable, maxHops: number, downstream: Site): boolean {
  const hops = headers.get(RECEIVED_FROM);
  return hops?.type !== 'A' || (hops.value.length < maxHops && !hasVisited(hops.value, downstream));
}

/** The exchange that a federation link declares at its upstream. It is a fanout for the messages that may cross. */
export class FederationUpstreamRouter<Target> extends FanoutRouter<Target> {
  private readonly maxHops: number;
  private readonly downstream: Site;

  constructor(given: FieldTable) {
    super();
    const maxHops = integerOf(given.get('x-max-hops'));
    if (maxHops === undefined)
      throw preconditionFailed(`Argument x-max-hops ${given.has('x-max-hops') ? 'must be of type long' : 'missing'}`);
    this.maxHops = maxHops;
    this.downstream = {
      clusterName: stringOf(given.get('x-downstream-name')),
      vhost: stringOf(given.get('x-downstream-vhost')),
    };
  }

  override route(routable: Routable, into: Target[]): void {
    if (mayForward(routable.headers, this.maxHops, this.downstream)) super.route(routable, into);
  }
}
