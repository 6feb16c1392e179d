// Finds records whose owner is missing. `store check` reports them, and `store repair` fixes them.
import type { BindingDefinition, Stored, StoredTopology } from '../catalog/definitions.ts';
import type { Root } from '../catalog/root.ts';
import type { KeyRange } from '../engine.ts';
import { idOf, VHOSTS, VhostKeys, vhostIdOf } from '../format/keys.ts';
import type { RecordReader } from '../journal/record-reader.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import { ALL_SECTIONS, type Sweep } from '../queues/sweeper.ts';

/** Lists the distinct ids that a range's keys start with, reading one record per id. */
async function idsIn(
  recordReader: RecordReader,
  { gte, lt }: KeyRange,
  idOfKey: (key: Buffer) => number,
  firstKeyOf: (id: number) => Buffer,
): Promise<number[]> {
  const ids: number[] = [];
  for (let from = gte; ; ) {
    const [record] = await recordReader.page({ gte: from, lt }, { records: 1, bytes: 1 });
    if (!record) return ids;
    ids.push(idOfKey(record[0]));
    from = firstKeyOf(idOfKey(record[0]) + 1);
  }
}

export async function orphanedVhostIds(recordReader: RecordReader, { vhostIds, deletedIds }: Root): Promise<number[]> {
  const known = new Set([...vhostIds.values(), ...deletedIds]);
  return (await idsIn(recordReader, VHOSTS, vhostIdOf, (id) => new VhostKeys(id).all.gte)).filter(
    (id) => !known.has(id),
  );
}

/** The keys of the permissions whose user is missing. */
export function orphanedPermissions({ catalog }: Root): Buffer[] {
  const items = [...catalog].map(([key, { kind, json }]) => ({ key, kind, value: JSON.parse(json) }));
  const users = new Set(items.filter(({ kind }) => kind === 'user').map(({ value }) => value.name));
  const orphans = items.filter(({ kind, value }) => kind.endsWith('permission') && !users.has(value.user));
  return orphans.map(({ key }) => Buffer.from(key));
}

/** Lists the owners in the messages area that are not a queue, not an exchange, and not about to be swept. */
export async function orphanedOwners(
  { keys, recordReader }: StorageContext,
  { queues, exchanges }: StoredTopology,
  sweeps: Sweep[],
): Promise<number[]> {
  const deleted = sweeps.filter(({ section }) => section === ALL_SECTIONS).map(({ owner }) => owner);
  const known = new Set([...[...queues, ...exchanges].map(({ id }) => id), ...deleted]);
  const owners = await idsIn(recordReader, keys.area('messages'), idOf, (id) => keys.numbered('messages', id));
  return owners.filter((owner) => !known.has(owner));
}

export function danglingBindings({ queues, exchanges, bindings }: StoredTopology): Stored<BindingDefinition>[] {
  const queueNames = new Set(queues.map(({ name }) => name));
  const exchangeNames = new Set(exchanges.map(({ name }) => name));
  // The built-in exchanges are not stored, and no other exchange may have their prefix.
  const isExchange = (name: string): boolean => exchangeNames.has(name) || name.startsWith('amq.');
  return bindings.filter(
    ({ source, destinationKind, destination }) =>
      !isExchange(source) || !(destinationKind === 'queue' ? queueNames.has(destination) : isExchange(destination)),
  );
}

/** Counts the large bodies that have no list of holders, and so would never be deleted. */
export async function unheldBodies({ keys, recordReader }: StorageContext): Promise<number> {
  let [count, listedId] = [0, 0];
  for await (const page of recordReader.pages(keys.area('bodies'))) {
    for (const [key] of page) {
      if (key.equals(keys.body(idOf(key), 'holders'))) listedId = idOf(key);
      else if (idOf(key) !== listedId && key.equals(keys.body(idOf(key), 'message'))) count++;
    }
  }
  return count;
}
