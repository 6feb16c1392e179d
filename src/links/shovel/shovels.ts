import type { Broker } from '../../core/broker/broker.ts';
import type { LinkParameter } from '../../core/broker/link-parameters.ts';
import { inTurns } from '../../runtime/turns.ts';
import type { LinkKind, LinkPlan } from '../kind.ts';
import { shovelFieldsOf, shovelStateOf } from '../status-fields.ts';
import { endpointOf } from './converter.ts';
import { definitionOf, type EndDefinition, faultsOfShovel } from './definition.ts';
import { Shovel } from './shovel.ts';

const SHOVEL = 'shovel';

/** So that a change to one of a vhost's many shovels does not parse the others again. */
const plans = new WeakMap<LinkParameter, LinkPlan>();

export const shovels: LinkKind = {
  name: SHOVEL,
  eventPrefix: 'shovel.worker',
  eventFieldsOf: (link) => ({ ...shovelFieldsOf(link), status: shovelStateOf(link) }),
  components: [SHOVEL],
  faultsOf: ({ name, value }) => faultsOfShovel(name, value),
  urisOf({ value }) {
    const { source, destination } = definitionOf(value);
    return [...source.uris, ...destination.uris];
  },
  prepare: (broker, { name }) =>
    inTurns(broker.clocks.turn, broker.linkParameters.in(name, SHOVEL), (parameter) => ensurePlan(broker, parameter)),
  plansFor: (broker, { name }) => broker.linkParameters.in(name, SHOVEL).map((each) => ensurePlan(broker, each)),
};

function ensurePlan(broker: Broker, parameter: LinkParameter): LinkPlan {
  const plan = plans.get(parameter) ?? planOf(broker, parameter);
  plans.set(parameter, plan);
  return plan;
}

function planOf({ settings }: Broker, parameter: LinkParameter): LinkPlan {
  const { name, owner, value } = parameter;
  const definition = definitionOf(value, settings.shovelsArePredeclared);
  const { source, destination, reconnectDelayMs } = definition;
  const history = { forwarded: 0 };
  return {
    name,
    owner,
    settings: value,
    uris: [...source.uris, ...destination.uris],
    connectionName: `Shovel ${name}`,
    reconnectDelayMs,
    facts: { ...factsOf('src', source), ...factsOf('dest', destination) },
    start: (attempt) => new Shovel(attempt, parameter, definition, history).start(),
  };
}

function factsOf(side: 'src' | 'dest', end: EndDefinition): object {
  const [first] = end.uris;
  return {
    [`${side}_uri`]: first?.shown,
    [`${side}_protocol`]: end.protocol,
    // The console draws a local end in its vhost's topology.
    [`${side}_vhost`]: first?.address ? undefined : first?.vhost,
    ...endpointOf(side, end, '_'),
  };
}
