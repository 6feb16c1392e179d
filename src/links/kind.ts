// What a kind of link, such as a shovel, gives the supervisor.
import type { Broker } from '../core/broker/broker.ts';
import type { GivenParameter, LinkOwner, PositionName } from '../core/broker/link-parameters.ts';
import type { VirtualHost } from '../core/vhost/vhost.ts';
import type { AmqpUri } from '../protocols/amqp091/client/uri.ts';
import type { Attempt } from './attempt.ts';

export interface LinkOptions {
  /** False in a broker for tests, where people load production's definitions. */
  readonly dialsRemotes: boolean;
  readonly isInMemory: boolean;
  readonly changeCatalog: (work: () => Promise<void>) => Promise<void>;
}

/** One link that should be running. */
export interface LinkPlan {
  /** Unique among the vhost's links of this kind. */
  readonly name: string;
  readonly owner: LinkOwner;
  /** JSON. The link is started again when this or the owner changes. It is never shown. */
  readonly settings: unknown;
  /** All that it may connect to. */
  readonly uris: readonly AmqpUri[];
  /** What it stores, if that would otherwise last as long as a parameter that other links share. */
  readonly place?: PositionName;
  /** What other brokers call its connections. */
  readonly connectionName: string;
  /** The first wait after a failure. With 0, a link that fails stays down. */
  readonly reconnectDelayMs: number;
  /** What its status shows in any state. */
  readonly facts: Readonly<Record<string, unknown>>;
  /** Connects, declares and starts consuming. The link is running once this resolves. */
  start(attempt: Attempt): Promise<void>;
}

/** How a kind changes its links in one vhost. These may be called in the middle of any operation. */
export interface LinkControls {
  /** True once a broker that keeps nothing on disk is closing, so that its links will never run again. */
  readonly isEndingForGood: boolean;
  /** Has all the plans asked for again. */
  refresh(): void;
  /** Adds one link, at a cost that does not grow with the others. `plansFor` must return its plan from now on. */
  add(plan: LinkPlan): void;
  remove(name: string): void;
}

export interface LinkKind {
  /** Such as `shovel`. */
  readonly name: string;
  /** Its events are this with `.status` or `.removed`. */
  readonly eventPrefix: string;
  /** The headers of those events. `status` is left out when the link is removed. */
  eventFieldsOf(link: LinkStatus): { readonly status: string };
  /** The runtime parameters that it owns. */
  readonly components: readonly string[];
  /** Why such a parameter is invalid. */
  faultsOf(parameter: GivenParameter): string[];
  /** The URIs in a valid parameter, so that its maker's right to them can be checked. */
  urisOf(parameter: GivenParameter): AmqpUri[];
  /** Does the slow part of `plansFor` beforehand, in turns. */
  prepare?(broker: Broker, vhost: VirtualHost): Promise<void>;
  /** Called when an open vhost's parameters or policies have changed. It must not act. */
  plansFor(broker: Broker, vhost: VirtualHost): LinkPlan[];
  /**
   * For a kind whose plans depend on more. It is called before `plansFor`, once a vhost is open and has a parameter of
   * any kind. The function that it returns is called when that ends.
   */
  watch?(broker: Broker, vhost: VirtualHost, controls: LinkControls): () => void;
}

export interface LinkStatus {
  readonly kind: string;
  readonly vhost: string;
  readonly name: string;
  /** `idle` is a link with a remote end in a broker for tests, which dials none. */
  readonly state: 'starting' | 'running' | 'down' | 'idle';
  /** Why it is down or idle. */
  readonly reason: string | undefined;
  /** When the state last changed, on the message clock. */
  readonly sinceMs: number;
  /** Undefined for the operator. */
  readonly owner: string | undefined;
  /** The plan's facts, and what the running attempt adds. */
  readonly details: Readonly<Record<string, unknown>>;
}
