// Chooses the definitions that a migration brings, and says why it leaves the others.
import { isDeepStrictEqual } from 'node:util';
import { FULL_RIGHTS } from '../../auth/user.ts';
import { CLUSTER_ID, CLUSTER_NAME } from '../../core/broker/parameters.ts';
import type { ImportConsequences } from '../../core/consequences/answers.ts';
import type { SectionName } from '../../core/definitions/document.ts';
import { ALL_SECTIONS } from '../../core/definitions/import.ts';
import type { Finding } from '../../core/definitions/review.ts';
import { DELAYED_TYPE } from '../../core/exchange/exchange-types.ts';
import { isReserved } from '../../core/vhost/names.ts';
import type { Api } from './api.ts';
import { messagesIn, placeOf, type QueueName, type Report } from './report.ts';
import {
  type Item,
  isLimitPolicy,
  type ListedExchange,
  type ListedQueue,
  type Sections,
  type Survey,
} from './survey.ts';

interface Side extends Survey {
  readonly api: Api;
}

export interface Plan {
  readonly source: Side;
  readonly target: Side;
  /** Undefined for all of them. */
  readonly vhost: string | undefined;
  readonly report: Report;
}

const SETTINGS = ['vhost-limits', 'operator_policy'];
const LINK = /^(shovel|federation)/;

const sectionsFrom = (itemsOf: (section: SectionName) => Item[]): Sections =>
  Object.fromEntries(ALL_SECTIONS.map((section) => [section, itemsOf(section)])) as Sections;

const placeOfItem = (item: Item): string => placeOf(item as QueueName);

export function subjectOf(section: SectionName, item: Item | QueueName): string {
  const { name, user, vhost, source, destination, component } = item as Item;
  const kind = component ?? section.replace(/ies$/, 'y').replace(/s$/, '').replace('_', ' ');
  const which = section === 'bindings' ? `of '${destination}' to '${source}'` : user ? `of '${user}'` : `'${name}'`;
  return `${kind} ${which}${vhost === undefined ? '' : ` in vhost '${vhost}'`}`;
}

/** Leveret has checked what this returns, so the import will take it. */
export async function planDefinitions(plan: Plan): Promise<Sections> {
  const { source, vhost, report } = plan;
  const exchanges = await source.api.get<ListedExchange[]>('/exchanges');
  const all = await withUnexported(source, exchanges);
  const chosen = vhost === undefined ? all : ofVhost(all, vhost);
  const accepted = await withoutRefused(plan, withOwnLoginKept(plan, withoutLinks(report, chosen)));
  reportReplacements(plan, accepted);
  reportDelayed(
    report,
    exchanges.filter((exchange) => exchange.vhost === (vhost ?? exchange.vhost)),
  );
  for (const section of ALL_SECTIONS) report.definitions.set(section, accepted[section].length);
  return accepted;
}

/** Why the import must not be made: a length limit or a retention of the source would cut queues that Leveret has. */
export async function objectionTo({ target }: Plan, definitions: Sections): Promise<string | undefined> {
  if (target.queues.length === 0) return undefined;
  const { losses } = await target.api.post<ImportConsequences>('/consequences/definitions', definitions);
  const drops = losses.flatMap(({ vhost, drops: { items } }) =>
    items.map(({ name, messages }) => `${messagesIn(messages)} of ${subjectOf('queues', { vhost, name })}`),
  );
  if (drops.length === 0) return undefined;
  const advice = 'Consume them, or give Leveret a policy of another name and a higher priority';
  return `the source's policies would make Leveret drop ${drops.join(', ')}. ${advice}`;
}

/** Adds the queues and exchanges that the source lists but does not export, as may happen to transient ones. */
async function withUnexported(
  { api, definitions, queues: listed }: Side,
  listedExchanges: ListedExchange[],
): Promise<Sections> {
  const exported = sectionsFrom((section) => definitions[section] ?? []);
  const lacking = <Listed extends QueueName>(section: SectionName, items: Listed[]): Listed[] => {
    const known = new Set(exported[section].map(placeOfItem));
    return items.filter((item) => !known.has(placeOf(item)));
  };
  const shared = listed.filter(({ exclusive }) => !exclusive);
  const queues = lacking('queues', shared).map(({ vhost, name, durable, auto_delete, arguments: given }) => {
    return { vhost, name, durable, auto_delete, arguments: given };
  });
  const exchanges = lacking('exchanges', listedExchanges)
    .filter(({ name }) => name !== '' && !isReserved(name))
    .map((exchange) =>
      fieldsOf(exchange, ['vhost', 'name', 'type', 'durable', 'auto_delete', 'internal', 'arguments']),
    );
  const bindings = queues.length + exchanges.length > 0 ? await sharedBindings(api, shared) : exported.bindings;
  // RabbitMQ 3.13 exports a classic queue without its type, and a vhost's default type would then apply to it.
  const types = new Map(shared.map((queue) => [placeOf(queue), queue.type]));
  const typed = [...exported.queues, ...queues].map((queue: Item) => {
    return { ...queue, arguments: { 'x-queue-type': types.get(placeOfItem(queue)), ...queue.arguments } };
  });
  return { ...exported, queues: typed, exchanges: [...exported.exchanges, ...exchanges], bindings };
}

async function sharedBindings(api: Api, queues: ListedQueue[]): Promise<Item[]> {
  const places = new Set(queues.map(placeOf));
  const isShared = ({ vhost = '', destination: name = '', destination_type: kind }: Item): boolean =>
    kind === 'exchange' || places.has(placeOf({ vhost, name }));
  return (await api.get<Item[]>('/bindings'))
    .filter((binding) => binding.source !== '' && isShared(binding))
    .map((binding) =>
      fieldsOf(binding, ['vhost', 'source', 'destination', 'destination_type', 'routing_key', 'arguments']),
    );
}

function fieldsOf(item: object, names: string[]): Item {
  return Object.fromEntries(Object.entries(item).filter(([name]) => names.includes(name)));
}

/** One vhost, with the users who have permissions in it. */
function ofVhost(all: Sections, vhost: string): Sections {
  const own = sectionsFrom((section) => all[section].filter((item) => item.vhost === vhost));
  const names = new Set([...own.permissions, ...own.topic_permissions].map(({ user }) => user));
  return {
    ...own,
    vhosts: all.vhosts.filter(({ name }) => name === vhost),
    users: all.users.filter(({ name }) => names.has(name)),
  };
}

function withoutLinks(report: Report, sections: Sections): Sections {
  const isSetting = ({ component = '' }: Item): boolean => SETTINGS.includes(component);
  for (const parameter of sections.parameters.filter((item) => !isSetting(item))) {
    const why = LINK.test(parameter.component ?? '')
      ? "it would start at once, beside the source's own. Add it to Leveret when that one is stopped"
      : 'it belongs to a plugin that Leveret lacks';
    report.problem(subjectOf('parameters', parameter), why);
  }
  // Two brokers of one name would look like a loop to federation.
  const { value: name } = sections.global_parameters.find(({ name }) => name === CLUSTER_NAME) ?? {};
  if (name !== undefined)
    report.note(
      `cluster name '${name}'`,
      "Leveret keeps its own. Once the source is stopped, 'leveret ctl set_cluster_name' can give it this one",
    );
  const isIdentity = ({ name }: Item): boolean => name === CLUSTER_ID || name === CLUSTER_NAME;
  return {
    ...sections,
    parameters: sections.parameters.filter((parameter) => isSetting(parameter) && !isLimitPolicy(parameter)),
    global_parameters: sections.global_parameters.filter((parameter) => !isIdentity(parameter)),
  };
}

/** The import must not lock out the user who runs it. */
function withOwnLoginKept({ target, report }: Plan, sections: Sections): Sections {
  const { user, definitions, api } = target;
  // The broker's token and a login back end's user have no account that an import could replace.
  if (!api.hasPassword || !definitions.users?.some(({ name }) => name === user)) return sections;
  const subject = subjectOf('users', { name: user });
  if (sections.users.some(({ name }) => name === user))
    report.note(
      subject,
      'this command logs in to Leveret with it, so it keeps the password and tags that it has there',
    );

  const vhostsOf = (permissions: Item[] = []): Set<unknown> =>
    new Set(permissions.filter((permission) => permission.user === user).map(({ vhost }) => vhost));
  const [kept, given] = [vhostsOf(definitions.permissions), vhostsOf(sections.permissions)];
  const existing = new Set(definitions.vhosts?.map(({ name }) => name));
  // As in RabbitMQ, whoever creates a vhost may use it.
  const granted = sections.vhosts.flatMap(({ name = '' }) => (existing.has(name) || given.has(name) ? [] : name));
  for (const vhost of granted) report.note(subject, `it gets all permissions in the new vhost '${vhost}'`);
  return {
    ...sections,
    users: sections.users.filter(({ name }) => name !== user),
    permissions: [
      ...sections.permissions.filter((permission) => permission.user !== user || !kept.has(permission.vhost)),
      ...granted.map((vhost) => ({ user, vhost, ...FULL_RIGHTS })),
    ],
  };
}

async function withoutRefused({ target, report }: Plan, sections: Sections): Promise<Sections> {
  const { findings } = await target.api.post<{ findings: Finding[] }>('/definitions-check', sections);
  const refusedItems = new Set<Item>();
  for (const { section, index, reason, refused } of findings) {
    const item = sections[section][index] as Item;
    if (refused) refusedItems.add(item);
    report[refused ? 'problem' : 'note'](subjectOf(section, item), reason);
  }
  return sectionsFrom((section) => sections[section].filter((item) => !refusedItems.has(item)));
}

/** An import replaces users and policies, and keeps queues and exchanges. Both matter where Leveret's own differ. */
function reportReplacements({ target, report }: Plan, sections: Sections): void {
  const compare = (section: SectionName, fields: string[], text: string): void => {
    const present = new Map(target.definitions[section]?.map((item) => [placeOfItem(item), fieldsOf(item, fields)]));
    for (const item of sections[section]) {
      const own = present.get(placeOfItem(item));
      if (own && !isDeepStrictEqual(own, fieldsOf(item, fields))) report.note(subjectOf(section, item), text);
    }
  };
  compare('users', ['password_hash', 'tags'], "the source's password and tags replace those in Leveret");
  compare('policies', ['pattern', 'definition'], "the source's replaces the one in Leveret");
  compare('exchanges', ['type', 'durable'], 'Leveret has it already with other settings, and keeps those');
  compare('queues', ['arguments', 'durable'], 'Leveret has it already with other settings, and keeps those');
}

function reportDelayed(report: Report, exchanges: ListedExchange[]): void {
  for (const exchange of exchanges.filter(
    ({ type, messages_delayed: count }) => type === DELAYED_TYPE && count !== 0,
  )) {
    const { messages_delayed: count } = exchange;
    const what = count === undefined ? 'any messages' : `the ${messagesIn(count)}`;
    const text = `no client can read ${what} that it delays. Run this again when they have reached their queues`;
    report.problem(subjectOf('exchanges', exchange), text);
  }
}
