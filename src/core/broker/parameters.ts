import { tableFrom } from '../../message/plain.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Catalog, CatalogTable } from '../../storage/catalog/catalog.ts';
import { CLUSTER_ID, GLOBAL_PARAMETER, newClusterId } from '../../storage/catalog/cluster-id.ts';

export interface GlobalParameter {
  readonly name: string;
  readonly value: unknown;
}

export const CLUSTER_NAME = 'cluster_name';
export { CLUSTER_ID };

/** Named JSON values. The broker itself uses only the cluster's name and id. */
export class GlobalParameters {
  /** Each is called when the cluster's name is set or cleared. */
  readonly renameListeners = new Set<() => void>();
  private readonly byName = new Map<string, GlobalParameter>();
  private readonly table: CatalogTable<GlobalParameter>;
  private readonly digests: CatalogTable<string>;
  private lastDigest: string | undefined;

  constructor(catalog: Catalog) {
    this.table = catalog.register(GLOBAL_PARAMETER, {
      put: (parameter) => this.store(parameter),
      delete: ({ name }) => this.erase(name),
    });
    this.digests = catalog.register('definitions-digest', {
      put: (digest) => this.noteDefinitions(digest),
      delete: () => {},
    });
  }

  get all(): GlobalParameter[] {
    return [...this.byName.values()];
  }

  /** The cluster id is stored last in a first start, so a store without one is new. */
  get isFirstStart(): boolean {
    return !this.byName.has(CLUSTER_ID);
  }

  noteFirstStart(): void {
    this.store(newClusterId());
  }

  /** The digest of the definitions that a start last loaded. It is not a parameter, so no import can change it. */
  get definitionsDigest(): string | undefined {
    return this.lastDigest;
  }

  noteDefinitions(digest: string): void {
    this.lastDigest = digest;
    this.digests.put([], digest);
  }

  find(name: string): GlobalParameter | undefined {
    return this.byName.get(name);
  }

  /** Throws for the cluster's id, as `delete` does, and for a value that cannot be stored. */
  put(parameter: GlobalParameter): void {
    checkChangeable(parameter.name);
    checkStorable(parameter);
    this.store(parameter);
  }

  delete(name: string): void {
    checkChangeable(name);
    this.erase(name);
  }

  /** Deletes the cluster's id too. It is for a reset. */
  erase(name: string): void {
    this.byName.delete(name);
    this.table.delete([name]);
    this.noteChange(name);
  }

  private store(parameter: GlobalParameter): void {
    this.byName.set(parameter.name, parameter);
    this.table.put([parameter.name], parameter);
    this.noteChange(parameter.name);
  }

  private noteChange(name: string): void {
    if (name === CLUSTER_NAME) for (const listener of this.renameListeners) listener();
  }
}

/** Throws for a value that is nested too deeply. */
export function checkStorable(parameter: GlobalParameter): void {
  tableFrom(parameter);
}

function checkChangeable(name: string): void {
  if (name === CLUSTER_ID) throw new InvalidInput(`${CLUSTER_ID} is the broker's own`);
}
