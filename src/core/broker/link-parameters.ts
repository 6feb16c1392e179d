import type { User } from '../../auth/user.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Catalog, CatalogTable } from '../../storage/catalog/catalog.ts';

/** Over all vhosts. */
const MAX_LINK_PARAMETERS = 10_000;

/** Whose rights a link has in this broker. */
export type LinkOwner =
  | { readonly kind: 'operator' }
  /** A user who has set the parameter, or an administrator who has imported it with other definitions. */
  | { readonly kind: 'user' | 'import'; readonly name: string; readonly reference: User['reference'] }
  /** A later user of the same name does not inherit the link. */
  | { readonly kind: 'deleted'; readonly name: string };

/** A runtime parameter that describes a shovel, or a part of a federation. */
export interface GivenParameter {
  readonly vhost: string;
  readonly component: string;
  readonly name: string;
  /** As it was given, so it may hold passwords. */
  readonly value: unknown;
}

export interface LinkParameter extends GivenParameter {
  readonly owner: LinkOwner;
}

/** Names the position of a parameter's link, or of one `part` if the parameter has several links or records. */
export interface PositionName extends Omit<GivenParameter, 'value'> {
  readonly part?: string;
}

/** The checks of a link's parameter, which `links/` supplies. */
export interface LinkRules {
  /** Why the parameter cannot be used. No text has a password in it. */
  faultsOf(parameter: GivenParameter): string[];
}

export function ownerOf(user: User, kind: 'user' | 'import' = 'user'): LinkOwner {
  // A link outlives a token, so it runs as the operator. Only an administrator's token gets here, so that grants
  // nothing new.
  if (user.isOperator || user.hasToken) return { kind: 'operator' };
  return { kind, name: user.name, reference: user.reference };
}

const parameterKeyOf = ({ vhost, component, name }: PositionName): string => JSON.stringify([vhost, component, name]);
const keyOf = (component: string, name: string): string => JSON.stringify([component, name]);

/** Stores the parameters of links. Running them is the job of `links/`, which is loaded only once there is one. */
export class LinkParameters {
  /** Called when a vhost's parameters or their owners have changed, on any node, and when a vhost that has some opens. */
  onChange: ((vhost: string) => void) | undefined = undefined;
  loadRules: (() => Promise<LinkRules>) | undefined = undefined;
  private size = 0;
  private readonly byVhost = new Map<string, Map<string, LinkParameter>>();
  private readonly table: CatalogTable<LinkParameter>;
  /** By parameter, and then by part. */
  private readonly positions = new Map<string, Map<string | undefined, unknown>>();
  private readonly positionTable: CatalogTable<GivenParameter & PositionName>;

  constructor(catalog: Catalog) {
    this.table = catalog.register('link-parameter', {
      put: (parameter) => this.put(parameter),
      delete: (parameter) => this.delete(parameter),
    });
    this.positionTable = catalog.register('link-position', {
      put: (position) => this.setPosition(position, position.value),
      delete: (position) => this.setPosition(position, undefined),
    });
  }

  /** The vhosts that have any. */
  get vhosts(): string[] {
    return [...this.byVhost.keys()];
  }

  in(vhost: string, component?: string): LinkParameter[] {
    const all = [...(this.byVhost.get(vhost)?.values() ?? [])];
    return component === undefined ? all : all.filter((parameter) => parameter.component === component);
  }

  find(vhost: string, component: string, name: string): LinkParameter | undefined {
    return this.byVhost.get(vhost)?.get(keyOf(component, name));
  }

  checkRoomFor(count: number): void {
    if (this.size + count > MAX_LINK_PARAMETERS)
      throw new InvalidInput(`a broker holds at most ${MAX_LINK_PARAMETERS} parameters of shovels and federation`);
  }

  /** The caller has checked the parameter. It is safe once the store's journal is next synced. */
  put(parameter: LinkParameter): void {
    const { vhost, component, name } = parameter;
    if (!this.find(vhost, component, name)) this.size++;
    this.byVhost.set(vhost, (this.byVhost.get(vhost) ?? new Map()).set(keyOf(component, name), parameter));
    this.table.put([vhost, component, name], parameter);
    this.onChange?.(vhost);
  }

  /** Where a link is to resume. It is JSON that only `links/` reads. */
  positionOf(position: PositionName): unknown {
    return this.positions.get(parameterKeyOf(position))?.get(position.part);
  }

  /** A position lasts no longer than its parameter. Undefined deletes it. */
  setPosition(position: PositionName, value: unknown): void {
    const { vhost, component, name, part } = position;
    const names = part === undefined ? [vhost, component, name] : [vhost, component, name, part];
    const key = parameterKeyOf(position);
    const parts = this.positions.get(key) ?? new Map();
    if (value !== undefined && this.find(vhost, component, name)) {
      this.positions.set(key, parts.set(part, value));
      this.positionTable.put(names, { vhost, component, name, part, value });
    } else if (parts.delete(part)) this.positionTable.delete(names);
    if (parts.size === 0) this.positions.delete(key);
  }

  delete(parameter: GivenParameter): void {
    const { vhost, component, name } = parameter;
    const own = this.byVhost.get(vhost);
    if (!own?.delete(keyOf(component, name))) return;
    this.size--;
    for (const part of this.positions.get(parameterKeyOf(parameter))?.keys() ?? [])
      this.setPosition({ vhost, component, name, part }, undefined);
    if (own.size === 0) this.byVhost.delete(vhost);
    this.table.delete([vhost, component, name]);
    this.onChange?.(vhost);
  }

  deleteAllOf(vhost: string): void {
    for (const parameter of this.in(vhost)) this.delete(parameter);
  }

  disown({ name }: User): void {
    for (const parameter of this.ownedBy(name)) this.put({ ...parameter, owner: { kind: 'deleted', name } });
  }

  onRankChanged({ name }: User): void {
    for (const { vhost } of this.ownedBy(name)) this.onChange?.(vhost);
  }

  onVhostOpened(vhost: string): void {
    if (this.byVhost.has(vhost)) this.onChange?.(vhost);
  }

  ownedBy(name: string): LinkParameter[] {
    return this.vhosts
      .flatMap((vhost) => this.in(vhost))
      .filter(({ owner }) => 'reference' in owner && owner.name === name);
  }
}
