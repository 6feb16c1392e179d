import { TopicMatcher } from '../../core/exchange/topic-matcher.ts';
import type { Sink } from '../../core/queue/sink.ts';
import { EMPTY_TABLE, type Field, type FieldTable, field, integerOf, tableOf } from '../../message/field.ts';
import { tableFingerprint } from '../../message/fingerprint.ts';
import type { Message } from '../../message/message.ts';
import type { BindingDefinition } from '../../storage/catalog/definitions.ts';
import type { Client } from './client.ts';
import { MAX_VAR_INT, type Qos } from './codec/primitives.ts';
import { MqttError, Reason } from './codec/reasons.ts';
import type { SessionQueues } from './session-queues.ts';

const MAX_SUBSCRIPTIONS = 10_000;
const OPTIONS_ARGUMENT = 'x-mqtt-subscription-opts';
const NONE: readonly Subscription[] = [];

/** Before version 5, only the QoS can be chosen. */
export interface SubscriptionOptions {
  readonly qos: Qos;
  readonly noLocal: boolean;
  readonly retainAsPublished: boolean;
  /** Retained messages are sent always (0), for a new subscription (1), or never (2). */
  readonly retainHandling: number;
  readonly id: number | undefined;
}

export interface Subscription extends SubscriptionOptions {
  readonly binding: BindingDefinition;
}

/** A session's subscriptions. Each is a binding, whose arguments store its options in RabbitMQ's form. */
export class Subscriptions {
  private readonly byKey = new Map<string, Subscription>();
  /** Made only once a subscription has an option that depends on which of them a message matches. */
  private matcher: TopicMatcher<Subscription> | undefined = undefined;
  private hasNoLocal = false;

  constructor(
    private readonly client: Client,
    private readonly queues: SessionQueues,
  ) {}

  /** Takes up the bindings of a stored session. Returns those that another version of MQTT made, which `add` rewrites. */
  restore(): Subscription[] {
    const { session, settings, version } = this.client;
    for (const qos of [0, 1] as const) {
      const queue = this.queues.find(qos);
      for (const binding of queue ? session.vhost.bindings.list({ to: queue }) : []) {
        if (binding.source !== settings.exchange) continue;
        this.note({ ...optionsIn(version === 5 ? binding.arguments : EMPTY_TABLE, qos), binding });
      }
    }
    return [...this.byKey.values()].filter(
      ({ binding }) => binding.arguments.has(OPTIONS_ARGUMENT) !== (version === 5),
    );
  }

  /** Returns whether the subscription is new or changed. It may be called again after an `Undecided`. */
  add(bindingKey: string, options: SubscriptionOptions): boolean {
    const { queues } = this;
    const { declaring, access } = this.client.session;
    const earlier = this.byKey.get(bindingKey)?.binding;
    if (!earlier && this.byKey.size >= MAX_SUBSCRIPTIONS)
      throw new MqttError(Reason.quotaExceeded, `a session may have ${MAX_SUBSCRIPTIONS} subscriptions`);
    const binding = this.bindingOf(bindingKey, options);
    const isSame =
      earlier?.destination === binding.destination &&
      tableFingerprint(earlier.arguments) === tableFingerprint(binding.arguments);
    queues.ensure(options.qos);
    queues.consume(options.qos);
    if (earlier) access.check('write', 'queue', earlier.destination);
    void declaring.bind(binding, queues);
    if (earlier && !isSame) void declaring.unbind(earlier, queues);
    this.note({ ...options, binding });
    return !isSame;
  }

  /** Returns false if there was no such subscription. */
  remove(bindingKey: string): boolean {
    const subscription = this.byKey.get(bindingKey);
    if (!subscription) return false;
    void this.client.session.declaring.unbind(subscription.binding, this.queues);
    this.byKey.delete(bindingKey);
    this.matcher?.delete(bindingKey);
    return true;
  }

  find(bindingKey: string): Subscription | undefined {
    return this.byKey.get(bindingKey);
  }

  /** It finds none as long as no subscription has an id, `no local` or `retain as published`. */
  matching(routingKey: string): readonly Subscription[] {
    return this.matcher?.match(routingKey) ?? NONE;
  }

  /** For the client's own message. Leaves out an own queue that only subscriptions with `no local` lead to. */
  withoutLocal(sinks: readonly Sink[], { routingKey }: Message): readonly Sink[] {
    if (!this.hasNoLocal) return sinks;
    const refusing = new Set<string>();
    const matching = this.matching(routingKey);
    for (const { noLocal, binding } of matching) if (noLocal) refusing.add(binding.destination);
    for (const { noLocal, binding } of matching) if (!noLocal) refusing.delete(binding.destination);
    return refusing.size === 0 ? sinks : sinks.filter(({ name }) => !refusing.has(name));
  }

  private note(subscription: Subscription): void {
    const { noLocal, retainAsPublished, id, binding } = subscription;
    this.byKey.set(binding.routingKey, subscription);
    if (!this.matcher && (noLocal || retainAsPublished || id !== undefined)) {
      this.matcher = new TopicMatcher();
      for (const [key, other] of this.byKey) this.matcher.set(key, other);
    }
    this.matcher?.set(binding.routingKey, subscription);
    this.hasNoLocal ||= noLocal;
  }

  private bindingOf(routingKey: string, options: SubscriptionOptions): BindingDefinition {
    const { settings, version } = this.client;
    return {
      source: settings.exchange,
      destinationKind: 'queue',
      destination: this.queues.nameOf(options.qos),
      routingKey,
      arguments: version === 5 ? argumentsOf(routingKey, options) : EMPTY_TABLE,
    };
  }
}

function argumentsOf(
  bindingKey: string,
  { qos, noLocal, retainAsPublished, retainHandling, id }: SubscriptionOptions,
): FieldTable {
  const options: Record<string, Field> = {
    ...(id !== undefined && { id: { type: 'i', value: id } }),
    'no-local': field.boolean(noLocal),
    qos: { type: 'B', value: qos },
    'retain-as-published': field.boolean(retainAsPublished),
    'retain-handling': { type: 'B', value: retainHandling },
  };
  return tableOf({ 'x-binding-key': field.string(bindingKey), [OPTIONS_ARGUMENT]: field.table(tableOf(options)) });
}

/** Any client may have made the binding, so its arguments may be anything. */
function optionsIn(given: FieldTable, qos: Qos): SubscriptionOptions {
  const stored = given.get(OPTIONS_ARGUMENT);
  const options = stored?.type === 'F' ? stored.value : EMPTY_TABLE;
  const id = integerOf(options.get('id')) ?? 0;
  return {
    qos,
    noLocal: options.get('no-local')?.value === true,
    retainAsPublished: options.get('retain-as-published')?.value === true,
    retainHandling: integerOf(options.get('retain-handling')) ?? 0,
    id: id > 0 && id <= MAX_VAR_INT ? id : undefined,
  };
}
