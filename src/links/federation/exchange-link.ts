import { subjectOf } from '../../auth/rights.ts';
import type { PositionName } from '../../core/broker/link-parameters.ts';
import { FEDERATION_UPSTREAM_TYPE, mayForward } from '../../core/exchange/federation-upstream.ts';
import type { Exchange } from '../../core/vhost/exchange.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { notFound } from '../../message/errors.ts';
import { type FieldTable, field, tableOf } from '../../message/field.ts';
import type { BindingDefinition } from '../../storage/catalog/definitions.ts';
import type { Attempt } from '../attempt.ts';
import { type End, isUriOf } from '../ends/end.ts';
import { BindingFollower } from './binding-follower.ts';
import { forwarderTo } from './downstream.ts';
import { argumentsAfterHop, headersAfterExchangeHop } from './headers.ts';
import { fitted, upstreamQueueName } from './names.ts';
import { INTERNAL_PURPOSE, isPreconditionFailure, UpstreamQueue } from './upstream-queue.ts';
import type { Upstream } from './upstreams.ts';

/** How often a link checks that its exchanges and bindings at the upstream are still there. It is RabbitMQ's interval. */
const CHECK_INTERVAL_MS = 90_000;
/** In the scheduler's units. */
const BINDING_UNITS = 20;

type Suffix = 'A' | 'B';

/** What an exchange's link needs from its vhost's federation. */
export interface ExchangeLinkHost {
  readonly vhost: VirtualHost;
  /** The removals that are under way, by queue name. A link that comes back must not have its new queue deleted. */
  readonly removals: Map<string, Promise<unknown>>;
  /** The follower hears of the exchange's bindings until the function that is returned is called. */
  follow(exchange: Exchange, follower: BindingFollower): () => void;
  /** The upstreams that the exchange of that name has now. It has none once a broker in memory is closing. */
  upstreamsOfExchange(name: string): Upstream[];
}

/**
 * One attempt of a federated exchange's link. At the upstream, messages go from the exchange to an internal one, which
 * has this exchange's bindings, and from there to the queue that the link consumes.
 *
 * Bindings may have changed while the link was down, and AMQP cannot list them. So each attempt fills a new internal
 * exchange, A or B in turn, and only then deletes the other. A message that takes both ways reaches the queue once.
 */
export class ExchangeLink {
  private readonly clusterName: string;
  private readonly upstreamExchange: string;
  private source!: End;
  private control!: End;
  private queue!: UpstreamQueue;
  private follower!: BindingFollower;

  constructor(
    private readonly attempt: Attempt,
    private readonly host: ExchangeLinkHost,
    private readonly place: PositionName,
    private readonly exchange: Exchange,
    private readonly upstream: Upstream,
  ) {
    this.clusterName = attempt.broker.federationName;
    this.upstreamExchange = upstream.exchange ?? exchange.name;
  }

  async start(): Promise<void> {
    const { attempt, place, upstream, exchange, upstreamExchange } = this;
    const source = await attempt.connect(upstream.uris);
    const control = await attempt.connect(upstream.uris.filter((uri) => isUriOf(source, uri)));
    const { forwarder, source: guarded } = await forwarderTo(attempt, source, upstream, {
      place,
      exchange: exchange.name,
      headersAfter: (headers, _, redelivered) => this.headersAfterHop(headers, redelivered),
    });
    this.source = source;
    this.control = control;
    const ends = { source: guarded, control };
    this.queue = new UpstreamQueue(this.queueNameFor(upstream), attempt, upstream, ends, forwarder);
    await this.host.removals.get(this.queue.name);
    if (upstream.cleansUp) attempt.beforeClosing(() => this.removeIfUnwanted());
    if (!(await control.hasExchange(upstreamExchange)))
      await control.declareExchange({ ...exchange.definition, name: upstreamExchange });
    await this.queue.open();
    const internal = await this.switchBindings();
    await this.queue.renew(internal);
    this.keepChecking([upstreamExchange, internal]).catch((error) => attempt.fail(error));
  }

  private headersAfterHop(headers: FieldTable, redelivered: boolean): FieldTable | undefined {
    const { source, upstream, clusterName } = this;
    const vhost = this.host.vhost.name;
    // A RabbitMQ knows this broker only by its cluster name, even if that is the default.
    const mayCross =
      mayForward(headers, upstream.maxHops, { clusterName, vhost }) &&
      mayForward(headers, upstream.maxHops, { clusterName: this.attempt.broker.clusterName, vhost });
    const hop = { uri: source.uri, name: this.exchange.name, upstream: source };
    return mayCross ? headersAfterExchangeHop(headers, hop, redelivered) : undefined;
  }

  private queueNameFor({ exchange = this.exchange.name }: Upstream): string {
    const downstream = { vhost: this.host.vhost.name, exchange: this.exchange.name };
    return upstreamQueueName({ vhost: this.source.vhost, exchange }, downstream, this.attempt.broker.federationName);
  }

  private internalName(suffix: Suffix): string {
    return fitted(`${this.queue.name} ${suffix}`);
  }

  /** Returns the internal exchange that is in use from now on. */
  private async switchBindings(): Promise<string> {
    const { control } = this;
    const [hasA, hasB] = [
      await control.hasExchange(this.internalName('A')),
      await control.hasExchange(this.internalName('B')),
    ];
    // If a switch was cut short, either may be the complete one. Neither can go until one is known to be complete.
    if (hasA && hasB) (await this.switchTo('B'))();
    const suffix = hasB ? 'A' : 'B';
    await this.declareInternal(this.internalName(suffix));
    await this.switchTo(suffix);
    return this.internalName(suffix);
  }

  /** Gives one internal exchange all the bindings, and deletes the other. Returns what stops its following them. */
  private async switchTo(suffix: Suffix): Promise<() => void> {
    const { attempt, host, exchange, control } = this;
    const { vhost } = host;
    await this.queue.bindTo(this.internalName(suffix));
    let isFollowing = true;
    const follower = new BindingFollower(
      {
        upstream: control,
        translate: this.translatorFor(suffix),
        reserve: (count) => vhost.scheduler.reserve(count * BINDING_UNITS),
        onError: (error) => isFollowing && attempt.fail(error),
      },
      vhost.bindings.list({ from: exchange }),
    );
    this.follower = follower;
    const unfollow = host.follow(exchange, follower);
    attempt.onOver(unfollow);
    await follower.catchUp();
    await control.deleteExchange(this.internalName(suffix === 'A' ? 'B' : 'A'));
    return () => {
      isFollowing = false;
      unfollow();
    };
  }

  private translatorFor(suffix: Suffix): (binding: BindingDefinition) => BindingDefinition | undefined {
    const { clusterName, upstreamExchange: source } = this;
    const vhost = this.host.vhost.name;
    const exchange = `${vhost}:${this.exchange.name} ${suffix}`;
    const hop = { upstream: this.source, clusterName, vhost, exchange, maxHops: this.upstream.maxHops };
    const destination = this.internalName(suffix);
    return ({ routingKey, arguments: own }) => {
      const given = argumentsAfterHop(own, hop);
      return given && { source, destinationKind: 'exchange', destination, routingKey, arguments: given };
    };
  }

  private async declareInternal(name: string): Promise<void> {
    const flags = { name, durable: true, internal: true, autoDelete: true };
    const given = tableOf({
      'x-max-hops': field.long(this.upstream.maxHops),
      'x-downstream-name': field.string(this.clusterName),
      'x-downstream-vhost': field.string(this.host.vhost.name),
      ...INTERNAL_PURPOSE,
    });
    try {
      await this.control.declareExchange({ ...flags, type: FEDERATION_UPSTREAM_TYPE, arguments: given });
    } catch (error) {
      // A RabbitMQ without the plugin lacks the type. It then sends all that is bound, and the link checks the hops.
      if (!isPreconditionFailure(error)) throw error;
      await this.control.declareExchange({ ...flags, type: 'fanout', arguments: tableOf(INTERNAL_PURPOSE) });
    }
  }

  /** Deleting an exchange takes its bindings away, and no consumer hears of it. It may since have been declared again. */
  private async keepChecking(exchanges: string[]): Promise<never> {
    const { attempt, control } = this;
    for (;;) {
      await attempt.sleep(CHECK_INTERVAL_MS);
      for (const name of exchanges)
        if (!(await control.hasExchange(name))) throw notFound(`no ${subjectOf('exchange', name, control.vhost)}`);
      await this.follower.repeat();
    }
  }

  /** A link that only stops or starts again leaves all as it is, so that the upstream goes on collecting messages. */
  private async removeIfUnwanted(): Promise<void> {
    const { host, queue, source } = this;
    const wanted = host.upstreamsOfExchange(this.exchange.name);
    const usesQueue = (upstream: Upstream): boolean =>
      upstream.uris.some((uri) => isUriOf(source, uri)) && this.queueNameFor(upstream) === queue.name;
    if (wanted.some(usesQueue)) return;
    const removal = this.remove(wanted.some(({ name }) => name === this.upstream.name));
    host.removals.set(queue.name, Promise.allSettled([removal]));
    await removal.finally(() => host.removals.delete(queue.name));
  }

  /** An upstream that has only changed its address may be the same broker, whose messages are still wanted. */
  private async remove(keepsMessages: boolean): Promise<void> {
    const { control, queue } = this;
    await this.source.close();
    for (const suffix of ['A', 'B'] as const) await control.deleteExchange(this.internalName(suffix));
    const messages = keepsMessages ? await queue.countMessages() : 0;
    if (messages === 0) return queue.delete();
    this.attempt.broker.logger.warn(
      { vhost: this.host.vhost.name, upstream: control.uri, queue: queue.name, messages },
      'A federation link has changed its upstream, and has left messages in its queue there',
    );
  }
}
