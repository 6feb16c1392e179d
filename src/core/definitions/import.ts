import type { HashingAlgorithm } from '../../auth/passwords.ts';
import { Grant, OPERATOR, type User } from '../../auth/user.ts';
import { BrokerError } from '../../message/errors.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { inTurns } from '../../runtime/turns.ts';
import type { Broker } from '../broker/broker.ts';
import { type LinkRules, ownerOf } from '../broker/link-parameters.ts';
import { CLUSTER_ID, checkStorable } from '../broker/parameters.ts';
import type { VhostProfile } from '../vhost/context.ts';
import { actingAs } from '../vhost/events.ts';
import type { Policy, PolicyLevel } from '../vhost/policies.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import { type Declarations, declareAll } from './declarations.ts';
import type { Document, Item, SectionName } from './document.ts';
import { DraftLimits, DraftVhost } from './draft-vhost.ts';
import { planBinding, planExchange, planQueue } from './import-topology.ts';
import { checked } from './json.ts';
import { hasNoEffect, policyOf } from './policy-keys.ts';
import { passwordOf, policyFields, profileOf, tableOrPairs, vhostLimits } from './shapes.ts';

/** The user who asked for an import. */
export interface Requester {
  readonly user: User;
  /** Throws unless the user may carry out the plan. The user may have lost a right while the documents were checked. */
  authorize(plan: ImportPlan): void;
}

/** Where definitions go: all into one vhost, or each into the vhost that it names, with a default for the rest. */
export type Placement = { readonly onlyVhost: string } | { readonly defaultVhost: string };

const VHOST_SECTIONS = ['parameters', 'policies', 'exchanges', 'queues', 'bindings'] as const;
export const ALL_SECTIONS = [
  'users',
  'vhosts',
  'permissions',
  'topic_permissions',
  'global_parameters',
  ...VHOST_SECTIONS,
] as const;

/**
 * Checks all of the documents, and then applies them in one step, so the store gets all of them or nothing. Users,
 * permissions and policies are replaced; queues and exchanges that exist are kept as they are. Returns notes on what
 * was left out. Safe when the journal is next synced.
 */
export async function importDefinitions(
  broker: Broker,
  documents: Document[],
  placement: Placement,
  requester?: Requester,
): Promise<string[]> {
  const plan = new ImportPlan(broker, placement, requester?.user);
  await plan.check(documents);
  requester?.authorize(plan);
  // This throws, before anything has changed, if the broker has begun to stop.
  for (const name of plan.declarations.keys()) if (broker.vhosts.find(name)) broker.vhost(name);

  const { declarations, notes } = plan;
  const change = (): VirtualHost[] => {
    const changed = plan.changeCatalog();
    for (const vhost of changed) {
      const own = declarations.get(vhost.name);
      for (const note of own ? declareAll(vhost, own) : []) notes.add(note);
    }
    return changed;
  };
  const vhosts = requester ? actingAs(broker.events, requester.user.name, change) : change();
  for (const vhost of vhosts) await vhost.applyPolicies();
  return [...notes];
}

/** Exports before 3.6.1 name no hashing algorithm, so it follows from their release. */
function impliedHashing(release: string): HashingAlgorithm | undefined {
  if (/^([12]\.|3\.[0-5]\.)/.test(release)) return 'md5';
  return release === '3.6.0' ? 'sha256' : undefined;
}

const isSetting = (component: string): boolean => component === 'vhost-limits' || component === 'operator_policy';

type Planners = { [Name in SectionName]: (item: Item<Name>, document: Document) => void };

/**
 * What an import will do. Clients keep working during the check, so what it found may be deleted before it is applied.
 */
export class ImportPlan {
  readonly notes = new Set<string>();
  /** The items of the documents that change the catalog, and are not left out. */
  readonly catalogItems = new Set<object>();
  readonly policies: { vhost: string; level: PolicyLevel; policy: Policy }[] = [];
  private readonly steps: (() => void)[] = [];
  private readonly drafts = new Map<string, DraftVhost>();
  private readonly newUsers = new Set<string>();
  private readonly limits: DraftLimits;
  private linkRules: LinkRules | undefined;
  private newLinkCount = 0;

  constructor(
    private readonly broker: Broker,
    private readonly placement: Placement,
    private readonly importer = OPERATOR,
  ) {
    this.limits = new DraftLimits(broker);
  }

  /** Checks one section at a time over all documents, so that their order matters only where they clash. */
  async check(documents: Document[]): Promise<void> {
    const sections: readonly SectionName[] = 'onlyVhost' in this.placement ? VHOST_SECTIONS : ALL_SECTIONS;
    for (const document of documents) {
      const unused = ALL_SECTIONS.filter((name) => !sections.includes(name) && document[name].length > 0);
      for (const mistake of document.mistakes) this.notes.add(mistake);
      for (const name of unused) this.notes.add(`The section '${name}' is left out`);
    }
    const hasLinks = documents.some(({ parameters }) => parameters.some(({ component }) => !isSetting(component)));
    if (hasLinks) this.linkRules = await this.broker.linkParameters.loadRules?.();
    for (const section of sections) {
      for (const document of documents) await this.checkSection(section, document);
    }
  }

  /** By vhost. */
  get declarations(): Map<string, Declarations> {
    const drafts = [...this.drafts.values()].filter((draft) => draft.declaresAnything);
    return new Map(drafts.map(({ name, declarations }) => [name, declarations]));
  }

  /** Applies everything but the declarations, or throws and applies nothing. Returns the vhosts that are affected. */
  changeCatalog(): VirtualHost[] {
    const { vhosts } = this.broker;
    this.checkRoom();
    for (const { name } of this.missingVhosts) vhosts.add(name);
    for (const step of this.steps) step();
    return [...this.drafts.keys()].flatMap((name) => vhosts.find(name) ?? []);
  }

  checkRoom(): void {
    this.broker.vhosts.checkRoomFor(this.missingVhosts.length);
  }

  /** The name of the vhost that an item goes into. */
  vhostOf({ vhost }: { vhost?: string | null | undefined }): string {
    return 'onlyVhost' in this.placement ? this.placement.onlyVhost : vhost || this.placement.defaultVhost;
  }

  private get missingVhosts(): DraftVhost[] {
    return [...this.drafts.values()].filter(({ name, existing }) => !existing && !this.broker.vhosts.find(name));
  }

  private checkSection<Name extends SectionName>(section: Name, document: Document): Promise<void> {
    return inTurns(this.broker.clocks.turn, (document[section] as Item<Name>[]).entries(), ([index, item]) => {
      try {
        const stepCount = this.steps.length;
        this.planners[section](item, document);
        if (this.steps.length > stepCount) this.catalogItems.add(item);
      } catch (error) {
        if (!(error instanceof InvalidInput || error instanceof BrokerError)) throw error;
        const cause = error instanceof BrokerError ? error.detail : error.message;
        throw new InvalidInput(`${document.prefix}${section}[${index}]: ${cause}`);
      }
    });
  }

  private readonly planners: Planners = {
    users: (user, document) => {
      const { users, settings } = this.broker;
      const { name, tags } = user;
      const assumed = impliedHashing(document.rabbit_version ?? '') ?? settings.passwordHashing;
      const password = passwordOf(user, assumed, settings.passwordHashing);
      this.newUsers.add(name);
      this.steps.push(() =>
        users.put({ name, password, tags, limits: user.limits ?? users.find(name)?.account.limits ?? {} }),
      );
    },
    vhosts: (vhost) => {
      const hasLimits = Object.keys(vhost.limits ?? {}).length > 0;
      this.planProfile(this.draft(vhost.name), {
        ...profileOf(vhost),
        ...(hasLimits && { limits: vhost.limits ?? {} }),
      });
    },
    permissions: (item) => {
      const draft = this.draftFor(item);
      const { given } = new Grant({ ...item, user: this.knownUser(item.user), vhost: draft.name });
      this.addVhostStep(draft, () => this.broker.users.find(given.user) && this.broker.users.permit(given));
    },
    topic_permissions: (item) => {
      const draft = this.draftFor(item);
      const { given } = new Grant({ ...item, user: this.knownUser(item.user), vhost: draft.name });
      this.addVhostStep(draft, () => this.broker.users.find(given.user) && this.broker.users.permitTopics(given));
    },
    global_parameters: (parameter) => {
      checkStorable(parameter);
      if (parameter.name !== CLUSTER_ID) this.steps.push(() => this.broker.parameters.put(parameter));
    },
    parameters: (parameter) => {
      const { component, name, value } = parameter;
      const draft = this.draftFor(parameter);
      if (component === 'vhost-limits') {
        this.planProfile(draft, { limits: checked(vhostLimits, value) });
      } else if (component === 'operator_policy') {
        this.planPolicy(draft, 'operator', { name, ...checked(policyFields, checked(tableOrPairs, value)) });
      } else {
        this.planLink(draft, parameter);
      }
    },
    policies: (policy) => this.planPolicy(this.draftFor(policy), 'user', policy),
    exchanges: (item, document) => planExchange(this.draftFor(item), item, document, this.notes),
    queues: (item, document) => planQueue(this.draftFor(item), item, document, this.notes),
    bindings: (item, document) => planBinding(this.draftFor(item), item, document, this.notes),
  };

  private planPolicy(draft: DraftVhost, level: PolicyLevel, fields: Omit<Item<'policies'>, 'vhost'>): void {
    const { version } = this.broker.settings;
    const kept = Object.entries(fields.definition).filter(([key]) => !hasNoEffect(key, version));
    const dropped = Object.keys(fields.definition).filter((key) => hasNoEffect(key, version));
    for (const key of dropped) {
      this.notes.add(`The policy keys ${key.split('-')[0]}-* have no effect, and are left out`);
    }
    if (kept.length === 0 && dropped.length > 0) return;
    const policy = policyOf(fields.name, { ...fields, definition: Object.fromEntries(kept) }, level, version);
    this.policies.push({ vhost: draft.name, level, policy });
    this.addVhostStep(draft, (vhost) => this.broker.vhosts.catalog.setPolicy(vhost, level, policy));
  }

  /** A link that cannot run is left out, so that the rest of a RabbitMQ's export still loads. */
  private planLink(draft: DraftVhost, { component, name, value }: Item<'parameters'>): void {
    const { linkParameters } = this.broker;
    const given = { vhost: draft.name, component, name, value };
    const faults = this.linkRules?.faultsOf(given) ?? [`component ${component} not found`];
    if (faults.length > 0) {
      this.notes.add(`The ${component} '${name}' in vhost '${draft.name}' is left out: ${faults.join('; ')}`);
      return;
    }
    if (!linkParameters.find(draft.name, component, name)) linkParameters.checkRoomFor(++this.newLinkCount);
    this.addVhostStep(draft, () => linkParameters.put({ ...given, owner: ownerOf(this.importer, 'import') }));
  }

  private planProfile(draft: DraftVhost, changes: Partial<VhostProfile>): void {
    draft.profile = { ...draft.profile, ...changes };
    this.addVhostStep(draft, (vhost) => this.broker.vhosts.catalog.updateProfile(vhost, changes));
  }

  /** The step is left out if the vhost has been deleted meanwhile, as if the import had come first. */
  private addVhostStep({ name }: DraftVhost, step: (vhost: VirtualHost) => void): void {
    this.steps.push(() => {
      const vhost = this.broker.vhosts.find(name);
      if (vhost) step(vhost);
    });
  }

  private knownUser(name: string): string {
    if (this.newUsers.has(name) || this.broker.users.find(name)) return name;
    throw new InvalidInput(`there is no user '${name}'`);
  }

  private draftFor(item: { vhost?: string | null | undefined }): DraftVhost {
    const name = this.vhostOf(item);
    if ('onlyVhost' in this.placement) return this.draft(name);
    if (!item.vhost) this.notes.add(`What names no vhost goes into the default one, '${name}'`);
    else if (!this.drafts.has(name) && !this.broker.vhosts.find(name))
      throw new InvalidInput(`there is no vhost '${name}'. Add it to the section 'vhosts'`);
    return this.draft(name);
  }

  private draft(name: string): DraftVhost {
    const { vhosts, settings } = this.broker;
    const known = this.drafts.get(name);
    if (known) return known;
    const draft = new DraftVhost(name, vhosts.find(name), settings, this.limits);
    this.drafts.set(name, draft);
    if (!draft.existing && vhosts.initializer) {
      // The vhost will get its defaults when it is created, so the import is checked against them.
      draft.profile = { ...draft.profile, limits: vhosts.initializer.limitsFor(name) ?? {} };
      for (const username of vhosts.initializer.usernamesFor(name)) this.newUsers.add(username);
    }
    return draft;
  }
}
