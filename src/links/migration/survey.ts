// Asks both brokers what they have. It changes nothing: even a passive declare would renew a queue's `x-expires`.
import { CLUSTER_ID } from '../../core/broker/parameters.ts';
import type { SectionName } from '../../core/definitions/document.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { type Api, ApiRefusal, undefinedIfNotFound } from './api.ts';
import type { QueueName } from './report.ts';

/** An item of a definitions file, with the fields that a migration reads. */
export interface Item {
  readonly name?: string;
  readonly vhost?: string;
  readonly user?: string;
  readonly component?: string;
  readonly source?: string;
  readonly destination?: string;
  readonly destination_type?: string;
  readonly arguments?: Record<string, unknown>;
  readonly [field: string]: unknown;
}

export type Sections = Record<SectionName, Item[]>;

/** RabbitMQ's figures lag by some seconds, and a new queue has none. */
export interface ListedQueue extends QueueName {
  readonly type: string;
  readonly durable: boolean;
  readonly exclusive: boolean;
  readonly auto_delete: boolean;
  readonly arguments: Record<string, unknown>;
  readonly effective_policy_definition?: Record<string, unknown>;
  readonly policy?: string | null;
  readonly operator_policy?: string | null;
  readonly delivery_limit?: number | 'unlimited';
  readonly consumers?: number;
  readonly messages?: number;
  readonly messages_unacknowledged?: number;
  readonly messages_dlx?: number;
}

export interface ListedExchange extends QueueName {
  readonly type: string;
  readonly messages_delayed?: number;
}

interface Overview {
  readonly cluster_name: string;
  readonly rabbitmq_version: string;
  readonly leveret_version?: string;
  readonly listeners?: { readonly protocol: string }[];
}

export interface Survey {
  readonly overview: Overview;
  /** The same on all nodes of a cluster, and on no other broker. */
  readonly id: string;
  readonly user: string;
  readonly definitions: Partial<Sections>;
  readonly queues: ListedQueue[];
}

const QUEUE_COLUMNS = [
  ...['vhost', 'name', 'type', 'durable', 'exclusive', 'auto_delete', 'arguments', 'effective_policy_definition'],
  ...[
    'policy',
    'operator_policy',
    'delivery_limit',
    'consumers',
    'messages',
    'messages_unacknowledged',
    'messages_dlx',
  ],
];

export function queuesOf(api: Api): Promise<ListedQueue[]> {
  return api.get(`/queues?columns=${QUEUE_COLUMNS.join(',')}`);
}

/** Undefined if the queue is gone. */
export function queueOf(api: Api, { vhost, name }: QueueName): Promise<ListedQueue | undefined> {
  const route = `/queues/${encodeURIComponent(vhost)}/${encodeURIComponent(name)}`;
  return api.get<ListedQueue>(route).catch(undefinedIfNotFound);
}

export async function surveyOf(api: Api): Promise<Survey> {
  try {
    const definitions = await api.get<Partial<Sections>>('/definitions');
    const overview = await api.get<Overview>('/overview');
    const parameters = await api.get<Item[]>('/global-parameters');
    return {
      overview,
      id: String(parameters.find(({ name }) => name === CLUSTER_ID)?.value ?? overview.cluster_name),
      user: (await api.get<{ name: string }>('/whoami')).name,
      definitions,
      queues: await queuesOf(api),
    };
  } catch (error) {
    if (!(error instanceof ApiRefusal && error.status === 401)) throw error;
    throw new InvalidInput(`${error.message}. The login must be right, and its user must have the tag administrator`);
  }
}

/** A queue's argument or, without one, the key of its policy. Of two numbers the lower counts, as in RabbitMQ. */
export function settingOf(queue: ListedQueue, key: string): number | undefined {
  const numbers = valuesOf(queue, key).filter((value) => value >= 0);
  return numbers.length > 0 ? Math.min(...numbers) : undefined;
}

function valuesOf(queue: ListedQueue, key: string): number[] {
  const given = [queue.arguments[`x-${key}`], queue.effective_policy_definition?.[key]];
  return given.filter((value) => typeof value === 'number');
}

/** RabbitMQ 4 has a limit by default, and lists it only once the queue has figures. */
const DEFAULT_DELIVERY_LIMIT = 20;

/** The operator policy that a migration sets at the source. One that was interrupted has left it there. */
export const LIMIT_POLICY = { name: 'leveret-migrate', limit: 1_000_000 };

/** Before version 4, RabbitMQ has no default delivery limit, and stores every message in AMQP 0-9-1's form. */
export const isVersion3 = ({ overview }: Survey): boolean => overview.rabbitmq_version.startsWith('3.');

export const isOperatorPolicy = ({ component }: Item): boolean => component === 'operator_policy';

export const isLimitPolicy = (item: Item): boolean => isOperatorPolicy(item) && item.name === LIMIT_POLICY.name;

/** The delivery limits that the queue's owner has set, but for those that are out of reach. */
export function givenLimitsOf(queue: ListedQueue): number[] {
  return valuesOf(queue, 'delivery-limit').filter((limit) => limit < LIMIT_POLICY.limit);
}

/** How often a message may be returned to the queue before the source drops it. */
export function deliveryLimitOf(queue: ListedQueue, source: Survey): number {
  if (queue.type !== 'quorum' || queue.delivery_limit === 'unlimited') return Infinity;
  const given = givenLimitsOf(queue);
  const stated = given.filter((limit) => limit >= 0);
  const byDefault = given.length > 0 || isVersion3(source) ? Infinity : DEFAULT_DELIVERY_LIMIT;
  const listed = queue.delivery_limit === LIMIT_POLICY.limit ? undefined : queue.delivery_limit;
  const limit = listed ?? (stated.length > 0 ? Math.min(...stated) : byDefault);
  return limit < 0 ? Infinity : limit;
}
