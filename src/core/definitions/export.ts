// The JSON forms of RabbitMQ's exports. The HTTP API's views add to them.

import { HASHING_PREFIX } from '../../auth/passwords.ts';
import type { Permission, TopicPermission, User } from '../../auth/user.ts';
import { tableToJson } from '../../message/json-values.ts';
import type { BindingDefinition } from '../../storage/catalog/definitions.ts';
import type { Broker } from '../broker/broker.ts';
import type { Queue } from '../queue/queue.ts';
import type { Version } from '../version/versions.ts';
import type { Exchange } from '../vhost/exchange.ts';
import { isReserved } from '../vhost/names.ts';
import type { Policy } from '../vhost/policies.ts';
import type { VirtualHost } from '../vhost/vhost.ts';

export function userJson({ account: { name, password, tags, limits } }: User) {
  return { name, password_hash: password.hash, hashing_algorithm: HASHING_PREFIX + password.algorithm, tags, limits };
}

export function permissionsOf({ grants }: User): Permission[] {
  return [...grants.values()].map(({ given }) => given);
}

export function topicPermissionsOf({ topicGrants }: User): TopicPermission[] {
  return [...topicGrants.values()].flatMap((byExchange) => [...byExchange.values()].map(({ given }) => given));
}

export function vhostJson({ name, profile, defaultQueueType }: VirtualHost) {
  const { description, tags, protectedFromDeletion } = profile;
  const protection = protectedFromDeletion && { protected_from_deletion: true };
  return {
    name,
    description,
    tags,
    metadata: { description, tags, default_queue_type: defaultQueueType, ...protection },
  };
}

export function policyJson({ name, pattern, applyTo, definition, priority }: Policy) {
  return { name, pattern, 'apply-to': applyTo, definition, priority };
}

/** RabbitMQ keeps operator policies and limits as parameters. */
export function parametersOf({ policies, profile: { limits } }: VirtualHost) {
  const ofLimits = Object.keys(limits).length > 0 ? [{ component: 'vhost-limits', name: 'limits', value: limits }] : [];
  const ofPolicies = policies
    .list('operator')
    .map(policyJson)
    .map(({ name, ...value }) => ({ component: 'operator_policy', name, value }));
  return [...ofLimits, ...ofPolicies];
}

export function queueJson({ name, type, definition: { durable, autoDelete, arguments: given } }: Queue) {
  return { name, durable, auto_delete: autoDelete, arguments: { ...tableToJson(given), 'x-queue-type': type.name } };
}

export function exchangeJson({
  definition: { name, type, durable, autoDelete, internal, arguments: given },
}: Exchange) {
  return { name, type, durable, auto_delete: autoDelete, internal, arguments: tableToJson(given) };
}

export function bindingJson({ source, destination, destinationKind, routingKey, arguments: given }: BindingDefinition) {
  return {
    source,
    destination,
    destination_type: destinationKind,
    routing_key: routingKey,
    arguments: tableToJson(given),
  };
}

const headingOf = ({ release }: Version): object => ({
  rabbit_version: release,
  rabbitmq_version: release,
  product_name: 'RabbitMQ',
  product_version: release,
});

export function exportBroker(broker: Broker): object {
  const { users, vhosts, parameters, clusterName, settings } = broker;
  const contents = vhosts.all.map((vhost) => ({ vhost: vhost.name, content: contentOf(broker, vhost) }));
  const section = (name: keyof ReturnType<typeof contentOf>): object[] =>
    contents.flatMap(({ vhost, content }) => content[name].map((item) => ({ vhost, ...item })));
  return {
    ...headingOf(settings.version),
    rabbitmq_definition_format: 'cluster',
    original_cluster_name: clusterName,
    explanation: `Definitions of cluster '${clusterName}'`,
    users: users.all.map(userJson),
    vhosts: vhosts.all.map(vhostJson),
    permissions: users.all.flatMap(permissionsOf),
    topic_permissions: users.all.flatMap(topicPermissionsOf),
    parameters: section('parameters'),
    global_parameters: parameters.all,
    policies: section('policies'),
    queues: section('queues'),
    exchanges: section('exchanges'),
    bindings: section('bindings'),
  };
}

export function exportVhost(broker: Broker, vhost: VirtualHost) {
  const { name, description, metadata } = vhostJson(vhost);
  return {
    ...headingOf(vhost.version),
    rabbitmq_definition_format: 'single_virtual_host',
    original_vhost_name: name,
    explanation: `Definitions of virtual host '${name}'`,
    description,
    metadata,
    ...contentOf(broker, vhost),
  };
}

/** A vhost's definitions, without exclusive queues and built-in exchanges. */
function contentOf({ linkParameters }: Broker, vhost: VirtualHost) {
  // The passwords stay in, because an export must restore links that work.
  const ofLinks = linkParameters.in(vhost.name).map(({ component, name, value }) => ({ component, name, value }));
  const isShared = (queue: Queue | undefined): boolean => queue?.definition.exclusive === false;
  return {
    parameters: [...parametersOf(vhost), ...ofLinks],
    policies: vhost.policies.list('user').map(policyJson),
    queues: [...vhost.queues.values()].filter(isShared).map(queueJson),
    exchanges: [...vhost.exchanges.values()].filter(({ name }) => name !== '' && !isReserved(name)).map(exchangeJson),
    bindings: vhost.bindings
      .list()
      .filter(
        ({ destinationKind, destination }) => destinationKind === 'exchange' || isShared(vhost.queues.get(destination)),
      )
      .map(bindingJson),
  };
}
