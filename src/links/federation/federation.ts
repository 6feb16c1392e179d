import type { VirtualHost } from '../../core/vhost/vhost.ts';
import type { LinkKind } from '../kind.ts';
import { federationFieldsOf, federationStatusOf } from '../status-fields.ts';
import { faultsOfUpstream, UPSTREAM, UPSTREAM_SET, urisOfUpstream } from './upstreams.ts';
import { VhostFederation } from './vhost-federation.ts';

const byVhost = new WeakMap<VirtualHost, VhostFederation>();

/** One link for each upstream of each exchange or queue whose policy names any. */
export const federation: LinkKind = {
  name: 'federation',
  eventPrefix: 'federation.link',
  eventFieldsOf: (link) => ({ ...federationFieldsOf(link), status: federationStatusOf(link) }),
  components: [UPSTREAM, UPSTREAM_SET],
  faultsOf: faultsOfUpstream,
  urisOf: urisOfUpstream,
  plansFor: (_, vhost) => byVhost.get(vhost)?.allPlans() ?? [],
  watch(broker, vhost, controls) {
    const own = byVhost.get(vhost) ?? new VhostFederation(broker, vhost);
    byVhost.set(vhost, own);
    return own.watch(controls);
  },
};
