import { isDeepStrictEqual } from 'node:util';
import { isPassword } from '../../auth/passwords.ts';
import type { Account } from '../../auth/user.ts';
import { tableFingerprint } from '../../message/fingerprint.ts';
import { tableFromJson } from '../../message/json-values.ts';
import { inTurns } from '../../runtime/turns.ts';
import type { Broker } from '../broker/broker.ts';
import type { Document, Item } from '../definitions/document.ts';
import { parametersOf, policyJson } from '../definitions/export.ts';
import type { ImportPlan } from '../definitions/import.ts';
import { profileOf } from '../definitions/shapes.ts';
import type { ImportChange, ImportConsequences } from './answers.ts';
import { addTo, sampleOf } from './samples.ts';

type Place = Omit<ImportChange, 'fields'>;
type Differences = Omit<ImportConsequences, 'losses'>;

/**
 * Compares a document whose plan has passed its check with what the broker has. `present` lists the queues, exchanges
 * and bindings of the vhosts in question, which in a cluster are on other nodes.
 */
export async function importDifferences(
  broker: Broker,
  plan: ImportPlan,
  document: Document,
  present: Document,
): Promise<Differences> {
  const comparison = new ImportComparison(broker, plan);
  await comparison.addCatalog(document);
  await comparison.addTopology(document, present);
  return comparison.result;
}

class ImportComparison {
  readonly result: Differences;

  constructor(
    private readonly broker: Broker,
    private readonly plan: ImportPlan,
  ) {
    this.result = { added: {}, changed: {}, kept: {}, unchanged: 0, notes: sampleOf([...plan.notes]) };
  }

  async addCatalog(document: Document): Promise<void> {
    const { users, vhosts, parameters, linkParameters } = this.broker;
    await this.each(document.users, (user) => {
      const account = users.find(user.name)?.account;
      const wanted = { tags: user.tags, password: !account || hasPassword(account, user), limits: user.limits };
      this.compare(
        { section: 'users', vhost: null, name: user.name },
        wanted,
        account && { ...account, password: true },
      );
    });
    await this.each(document.vhosts, (vhost) => {
      const found = vhosts.find(vhost.name);
      const hasLimits = Object.keys(vhost.limits ?? {}).length > 0;
      const defaults = { tracing: false, protectedFromDeletion: false };
      const profile = found && { ...defaults, ...found.profile, defaultQueueType: found.defaultQueueType };
      const wanted = { ...profileOf(vhost), ...(hasLimits && { limits: vhost.limits }) };
      this.compare({ section: 'vhosts', vhost: null, name: vhost.name }, wanted, profile);
    });
    await this.each(document.permissions, ({ user, configure, write, read }, vhost) => {
      const given = users.find(user)?.grants.get(vhost)?.given;
      this.compare({ section: 'permissions', vhost, name: user }, { configure, write, read }, given);
    });
    await this.each(document.topic_permissions, ({ user, exchange, write, read }, vhost) => {
      const given = users.find(user)?.topicGrants.get(vhost)?.get(exchange)?.given;
      this.compare({ section: 'topic_permissions', vhost, name: `${user} on ${exchange}` }, { write, read }, given);
    });
    await this.each(document.global_parameters, ({ name, value }) => {
      const found = parameters.all.find((other) => other.name === name);
      this.compare({ section: 'global_parameters', vhost: null, name }, { value }, found);
    });
    await this.each(document.parameters, ({ component, name, value }, vhost) => {
      if (component === 'operator_policy') return;
      const existing = vhosts.find(vhost);
      const setting = existing && parametersOf(existing).find((one) => one.component === component);
      const found = setting ?? linkParameters.find(vhost, component, name);
      this.compare({ section: 'parameters', vhost, name: `${component} ${name}` }, { value }, found);
    });
    await inTurns(this.broker.clocks.turn, this.plan.policies, ({ vhost, level, policy }) => {
      const found = vhosts.find(vhost)?.policies.find(level, policy.name);
      const section = level === 'user' ? 'policies' : 'operator_policies';
      this.compare({ section, vhost, name: policy.name }, policyJson(policy), found && policyJson(found));
    });
  }

  async addTopology(document: Document, present: Document): Promise<void> {
    const { turn } = this.broker.clocks;
    for (const section of ['exchanges', 'queues'] as const) {
      type Declared = Item<typeof section>;
      const existing = new Map<string, Declared>();
      await inTurns<Declared>(turn, present[section], (item) => existing.set(keyOf(item.vhost, item.name), item));
      await inTurns<Declared>(turn, document[section], (item) => {
        const place = { section, vhost: this.plan.vhostOf(item), name: item.name };
        const found = existing.get(keyOf(place.vhost, item.name));
        if (!found) return;
        // An export names each queue's type, which a file may leave to the default.
        const type = found.arguments['x-queue-type'];
        const given = { ...(section === 'queues' && { 'x-queue-type': type }), ...item.arguments };
        this.compare(place, { ...item, vhost: undefined, arguments: given }, found, 'kept');
      });
      for (const [vhost, declarations] of this.plan.declarations)
        await inTurns<{ name: string }>(turn, declarations[section], ({ name }) =>
          this.compare({ section, vhost, name }, {}),
        );
    }

    const bound = new Set<string>();
    await inTurns(turn, present.bindings, ({ vhost, source, destination_type: kind, destination, ...rest }) =>
      bound.add(
        keyOf(vhost, source, kind, destination, rest.routing_key, tableFingerprint(tableFromJson(rest.arguments))),
      ),
    );
    for (const [vhost, { bindings }] of this.plan.declarations) {
      await inTurns(turn, bindings, ({ source, destinationKind, destination, routingKey, arguments: given }) => {
        const key = keyOf(vhost, source, destinationKind, destination, routingKey, tableFingerprint(given));
        const name = `${source} → ${destination}${routingKey && ` (${routingKey})`}`;
        this.compare({ section: 'bindings', vhost, name }, {}, bound.has(key) ? {} : undefined);
        bound.add(key);
      });
    }
  }

  /** Goes through the items that the plan does not leave out. */
  private each<One extends object>(items: One[], step: (item: One, vhost: string) => void): Promise<void> {
    return inTurns(this.broker.clocks.turn, items, (item) => {
      if (this.plan.catalogItems.has(item)) step(item, this.plan.vhostOf(item));
    });
  }

  /** A field that the file leaves out stays as it is, and so is no difference. */
  private compare(place: Place, wanted: object, existing?: object, ifDifferent: 'changed' | 'kept' = 'changed'): void {
    const differs = ([field, value]: [string, unknown]): boolean =>
      value !== undefined && value !== null && !isDeepStrictEqual(value, Object(existing)[field]);
    const fields = Object.entries(existing ? wanted : {}).filter(differs);
    if (existing && fields.length === 0) {
      this.result.unchanged++;
      return;
    }
    const sections = this.result[existing ? ifDifferent : 'added'];
    const sample = sections[place.section] ?? sampleOf();
    sections[place.section] = sample;
    addTo(sample, { ...place, fields: fields.map(([field]) => field.replace(/[A-Z]/g, '_$&').toLowerCase()) });
  }
}

const keyOf = (...parts: unknown[]): string => JSON.stringify(parts);

function hasPassword({ password }: Account, user: Item<'users'>): boolean {
  return typeof user.password === 'string'
    ? isPassword(user.password, password)
    : password.hash === (user.password_hash ?? '');
}
