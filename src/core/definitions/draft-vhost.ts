import { type Kind, subjectOf } from '../../auth/rights.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDefinition } from '../../storage/catalog/definitions.ts';
import type { Broker } from '../broker/broker.ts';
import type { Settings } from '../broker/settings.ts';
import { checkExchangeType, routerFactory } from '../exchange/exchange-types.ts';
import type { Router } from '../exchange/router.ts';
import { BUILT_IN_EXCHANGES, EVENT_EXCHANGE_DEFINITION } from '../vhost/built-in-exchanges.ts';
import { trustedCaller } from '../vhost/caller.ts';
import { type Counted, isReached, PLAIN_PROFILE, type VhostProfile } from '../vhost/context.ts';
import {
  type BrokerLimits,
  checkBrokerExchangeLimit,
  checkBrokerQueueLimit,
  checkExchangeTypeEnabled,
  checkNewExchange,
  checkNewQueue,
  checkNotOfDefaultExchange,
  checkQueueTypeEnabled,
  checkRoomFor,
  checkTopicBinding,
  withDefaultType,
} from '../vhost/declarations.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { Declarations } from './declarations.ts';

/** The broker's limits, with its counts as they would be after an import. */
export class DraftLimits implements BrokerLimits {
  readonly added: Record<Counted, number> = { queues: 0, exchanges: 0 };
  readonly declareSettings: Settings;

  constructor(private readonly broker: Broker) {
    this.declareSettings = broker.settings;
  }

  countInBroker(kind: Counted): number {
    return this.broker.vhosts.countOf(kind) + this.added[kind];
  }
}

/** A vhost as it would be after an import, as far as is needed to know that each declaration will succeed. */
export class DraftVhost {
  profile: VhostProfile;
  readonly declarations: Declarations = { exchanges: [], queues: [], bindings: [] };
  private readonly routers = new Map<string, Pick<Router<never>, 'check'>>();
  private readonly topicExchanges = new Set<string>();
  private readonly newQueues = new Set<string>();
  private newBindingCount = 0;

  constructor(
    readonly name: string,
    readonly existing: VirtualHost | undefined,
    readonly settings: Pick<Settings, 'defaultQueueType' | 'version' | 'eventVhost'>,
    private readonly limits: DraftLimits,
  ) {
    this.profile = existing?.profile ?? PLAIN_PROFILE;
    for (const exchange of BUILT_IN_EXCHANGES) this.addRouter(exchange);
    if (settings.eventVhost === name) this.addRouter(EVENT_EXCHANGE_DEFINITION);
    // A new vhost adds its built-in exchanges and the default exchange to the broker's count.
    if (!existing) limits.added.exchanges += this.routers.size + 1;
    for (const { name, router, definition } of existing?.exchanges.values() ?? []) {
      this.routers.set(name, router);
      if (definition.type === 'topic') this.topicExchanges.add(name);
    }
  }

  get declaresAnything(): boolean {
    return Object.values(this.declarations).some((list) => list.length > 0);
  }

  has(kind: Kind, name: string): boolean {
    if (kind === 'exchange') return this.routers.has(name);
    return this.newQueues.has(name) || this.existing?.queues.has(name) === true;
  }

  addExchange(definition: ExchangeDefinition, isPresent = false): void {
    checkExchangeType(definition, this.settings.version);
    checkRoomFor('exchanges', this.routers.size, this.name);
    checkNewExchange(definition, this.name, trustedCaller().access);
    if (!isPresent) checkExchangeTypeEnabled(definition, this.limits.declareSettings);
    checkBrokerExchangeLimit(definition.name, this.name, this.limits);
    this.addRouter(definition);
    this.limits.added.exchanges++;
  }

  addQueue(asked: QueueDefinition, isPresent = false): void {
    const queueCount = this.newQueues.size + (this.existing?.queues.size ?? 0);
    const limit = this.profile.limits['max-queues'];
    if (!isPresent && isReached(limit, queueCount)) {
      const subject = subjectOf('queue', asked.name, this.name);
      throw new InvalidInput(`${subject} would be one more than the vhost's limit of ${limit}`);
    }
    if (!isPresent) checkRoomFor('queues', queueCount, this.name);
    checkBrokerQueueLimit(asked.name, this.limits);
    const definition = withDefaultType(asked, this.profile.defaultQueueType ?? this.settings.defaultQueueType);
    checkNewQueue(definition, this.name, trustedCaller().access, this.settings.version);
    if (!isPresent) checkQueueTypeEnabled(definition, this.name, this.settings.version, this.limits.declareSettings);
    this.newQueues.add(asked.name);
    this.limits.added.queues++;
  }

  checkBinding(binding: BindingDefinition): void {
    const { source, destinationKind, destination } = binding;
    checkNotOfDefaultExchange(binding);
    for (const [kind, name] of [['exchange', source] as const, [destinationKind, destination] as const]) {
      if (!this.has(kind, name)) throw new InvalidInput(`there is no ${subjectOf(kind, name, this.name)}`);
    }
    if (destinationKind === 'queue' && this.existing?.queues.get(destination)?.definition.exclusive) {
      throw new InvalidInput(`${subjectOf('queue', destination, this.name)} is exclusive to a connection`);
    }
    this.routers.get(source)?.check?.(binding);
    if (this.topicExchanges.has(source)) checkTopicBinding(binding, this.settings.version);
    if (this.existing?.bindings.has(binding)) return;
    checkRoomFor('bindings', this.newBindingCount++ + (this.existing?.bindings.size ?? 0), this.name);
  }

  private addRouter({ name, type, arguments: given }: ExchangeDefinition): void {
    this.routers.set(name, routerFactory(type)(given));
    if (type === 'topic') this.topicExchanges.add(name);
  }
}
