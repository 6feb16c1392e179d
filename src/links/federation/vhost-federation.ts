import type { Broker } from '../../core/broker/broker.ts';
import type { Queue } from '../../core/queue/queue.ts';
import { WorkQueue } from '../../core/queue/work-queue.ts';
import { Exchange } from '../../core/vhost/exchange.ts';
import type { TopologyWatcher } from '../../core/vhost/topology-watcher.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import type { BindingDefinition } from '../../storage/catalog/definitions.ts';
import type { LinkControls, LinkPlan } from '../kind.ts';
import type { BindingFollower } from './binding-follower.ts';
import { ExchangeLink, type ExchangeLinkHost } from './exchange-link.ts';
import { digestOf } from './names.ts';
import { QueueLink } from './queue-link.ts';
import { namesUpstreams, UPSTREAM, type Upstream, upstreamsOf } from './upstreams.ts';

type Federated = Exchange | WorkQueue;

/** As in RabbitMQ, no stream is federated, and nothing that a link has declared for itself. */
function isFederated(subject: Exchange | Queue): subject is Federated {
  if (!namesUpstreams(subject.policy.definition)) return false;
  if (subject instanceof Exchange) return !subject.definition.internal;
  return subject instanceof WorkQueue && !subject.definition.arguments.has('x-internal-purpose');
}

/** Plans one vhost's federation links, and tells them of its changes. */
export class VhostFederation implements TopologyWatcher, ExchangeLinkHost {
  readonly removals = new Map<string, Promise<unknown>>();
  private controls!: LinkControls;
  private readonly linkNames = new WeakMap<Exchange | Queue, string[]>();
  private readonly followers = new WeakMap<Exchange, Set<BindingFollower>>();

  constructor(
    private readonly broker: Broker,
    readonly vhost: VirtualHost,
  ) {}

  /** Returns what ends the watching. */
  watch(controls: LinkControls): () => void {
    const [{ watchers }, { renameListeners }] = [this.vhost, this.broker.parameters];
    this.controls = controls;
    watchers.add(this);
    renameListeners.add(controls.refresh);
    return () => {
      watchers.delete(this);
      renameListeners.delete(controls.refresh);
    };
  }

  allPlans(): LinkPlan[] {
    const { exchanges, queues } = this.vhost;
    const byPolicy = new Map<string | undefined, Upstream[]>();
    return [...exchanges.values(), ...queues.values()].filter(isFederated).flatMap((subject) => {
      const upstreams = byPolicy.get(subject.policy.name) ?? this.upstreamsOf(subject);
      byPolicy.set(subject.policy.name, upstreams);
      return this.plansOf(subject, upstreams);
    });
  }

  onCreated(subject: Exchange | Queue): void {
    if (isFederated(subject))
      for (const plan of this.plansOf(subject, this.upstreamsOf(subject))) this.controls.add(plan);
  }

  onDeleted(subject: Exchange | Queue): void {
    for (const name of this.linkNames.get(subject) ?? []) this.controls.remove(name);
  }

  onBound(source: Exchange, binding: BindingDefinition): void {
    for (const follower of this.followers.get(source) ?? []) follower.onBound(binding);
  }

  onUnbound(source: Exchange, binding: BindingDefinition): void {
    for (const follower of this.followers.get(source) ?? []) follower.onUnbound(binding);
  }

  follow(exchange: Exchange, follower: BindingFollower): () => void {
    const followers = (this.followers.get(exchange) ?? new Set()).add(follower);
    this.followers.set(exchange, followers);
    return () => followers.delete(follower);
  }

  upstreamsOfExchange(name: string): Upstream[] {
    const exchange = this.vhost.exchanges.get(name);
    if (!exchange || !isFederated(exchange) || this.controls.isEndingForGood) return [];
    return this.upstreamsOf(exchange);
  }

  private upstreamsOf({ policy }: Federated): Upstream[] {
    return upstreamsOf(this.broker.linkParameters, this.vhost.name, policy.definition);
  }

  private plansOf(subject: Federated, upstreams: Upstream[]): LinkPlan[] {
    const plans = upstreams.map((upstream) => this.planOf(subject, upstream));
    this.linkNames.set(
      subject,
      plans.map(({ name }) => name),
    );
    return plans;
  }

  private planOf(subject: Federated, upstream: Upstream): LinkPlan {
    const { owner, uris, reconnectDelayMs } = upstream;
    const vhost = this.vhost.name;
    const type = subject instanceof Exchange ? 'exchange' : 'queue';
    const upstreamName = upstream[type] ?? subject.name;
    const [here, there, from] = [subject.name, upstreamName, upstream.name].map((text) => JSON.stringify(text));
    const name = `${type} ${here} from ${there === here ? '' : `${there} at `}${from}`;
    const [first] = uris;
    const place = { vhost, component: UPSTREAM, name: upstream.name, part: name };
    return {
      name,
      owner,
      settings: [upstream, type === 'exchange' && this.broker.federationName],
      uris,
      place,
      connectionName: `Federation link (upstream: ${upstream.name}, policy: ${subject.policy.name})`,
      reconnectDelayMs,
      facts: {
        id: digestOf(`${vhost} ${name}`),
        type,
        upstream: upstream.name,
        consumer_tag: type === 'queue' ? upstream.consumerTag : undefined,
        src_uri: first?.shown,
        src_vhost: first?.address ? undefined : first?.vhost,
        [`src_${type}`]: upstreamName,
        dest_vhost: vhost,
        [`dest_${type}`]: subject.name,
      },
      start: (attempt) =>
        subject instanceof Exchange
          ? new ExchangeLink(attempt, this, place, subject, upstream).start()
          : new QueueLink(attempt, place, subject, upstream).start(),
    };
  }
}
