// The records that say which queues hold a body. A long list is split into groups, so a release rewrites little.

import type { Reader } from '../../message/reader.ts';
import { groupBy } from '../../runtime/multimap.ts';
import { readAll } from '../format/record.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import { deleteBody } from './body-records.ts';

const MAX_LISTED = 32;
const OWNERS_PER_GROUP = 8;
/** No owner has this id, so a list that starts with it is the head of a split list. */
const SPLIT = 0;

type Head =
  | { readonly bodyBytes: number; readonly owners: number[] }
  | { readonly bodyBytes: number; readonly groupCount: number; readonly groupsLeft: number };

const readOwners = (reader: Reader): number[] => readAll(reader, () => reader.longlong());

function readHead(reader: Reader): Head {
  const [bodyBytes, owners] = [reader.long(), readOwners(reader)];
  const [first, groupCount = 0, groupsLeft = 0] = owners;
  return first === SPLIT ? { bodyBytes, groupCount, groupsLeft } : { bodyBytes, owners };
}

/** Ids are often evenly spaced, so they are hashed first. */
const groupOf = (owner: number, groupCount: number): number =>
  Math.floor(((Math.imul(owner, 0x9e3779b1) >>> 0) / 2 ** 32) * groupCount);

function byGroup(owners: Iterable<number>, groupCount: number): Map<number, number[]> {
  return groupBy(owners, (owner) => groupOf(owner, groupCount));
}

function putHead({ journal, keys }: StorageContext, id: number, bodyBytes: number, numbers: number[]): void {
  journal.put(keys.body(id, 'holders'), (writer) => {
    writer.long(bodyBytes);
    for (const number of numbers) writer.longlong(number);
  });
}

function putGroup({ journal, keys }: StorageContext, id: number, group: number, owners: number[]): void {
  journal.put(keys.holderGroup(id, group), (writer) => {
    for (const owner of owners) writer.longlong(owner);
  });
}

export function writeHolders(storage: StorageContext, id: number, bodyBytes: number, owners: number[]): void {
  if (owners.length <= MAX_LISTED) {
    putHead(storage, id, bodyBytes, owners);
    return;
  }
  const groupCount = Math.ceil(owners.length / OWNERS_PER_GROUP);
  const groups = byGroup(owners, groupCount);
  putHead(storage, id, bodyBytes, [SPLIT, groupCount, groups.size]);
  for (const [group, members] of groups) putGroup(storage, id, group, members);
}

export async function isHeldBy({ keys, recordReader }: StorageContext, id: number, owner: number): Promise<boolean> {
  const [record] = await recordReader.get([keys.body(id, 'holders')]);
  const head = record && readHead(record);
  if (!head || 'owners' in head) return head?.owners.includes(owner) ?? false;
  const [group] = await recordReader.get([keys.holderGroup(id, groupOf(owner, head.groupCount))]);
  return group !== undefined && readOwners(group).includes(owner);
}

/**
 * Takes owners off the lists of these bodies, and deletes each body that has no holder left. Returns the ids of those.
 * An owner that is not on a list is ignored. No earlier change to these lists may be unsynced.
 */
export async function removeHolders(
  storage: StorageContext,
  released: [id: number, owners: Set<number>][],
): Promise<number[]> {
  const { keys, recordReader, journal } = storage;
  const records = await recordReader.get(released.map(([id]) => keys.body(id, 'holders')));
  const bodies = released.flatMap(([id, owners], index) => {
    const head = records[index] && readHead(records[index]);
    return head
      ? { id, owners, head, groups: 'owners' in head ? [] : [...byGroup(owners, head.groupCount).keys()] }
      : [];
  });
  const groupKeys = bodies.flatMap(({ id, groups }) => groups.map((group) => keys.holderGroup(id, group)));
  const lists = (groupKeys.length > 0 ? await recordReader.get(groupKeys) : []).values();
  const deleted: number[] = [];
  for (const { id, owners, head, groups } of bodies) {
    if ('owners' in head) {
      const left = head.owners.filter((owner) => !owners.has(owner));
      if (left.length > 0) {
        writeHolders(storage, id, head.bodyBytes, left);
        continue;
      }
    } else {
      const { bodyBytes, groupCount, groupsLeft } = head;
      const emptied = groups.filter((group) => removeFromGroup(storage, id, group, lists.next().value, owners)).length;
      if (emptied < groupsLeft) {
        if (emptied > 0) putHead(storage, id, bodyBytes, [SPLIT, groupCount, groupsLeft - emptied]);
        continue;
      }
    }
    journal.delete(keys.body(id, 'holders'));
    deleteBody(storage, id, head.bodyBytes);
    deleted.push(id);
  }
  return deleted;
}

/** Returns whether this has emptied the group. */
function removeFromGroup(
  storage: StorageContext,
  id: number,
  group: number,
  list: Reader | undefined,
  owners: Set<number>,
): boolean {
  if (!list) return false;
  const left = readOwners(list).filter((owner) => !owners.has(owner));
  if (left.length > 0) putGroup(storage, id, group, left);
  else storage.journal.delete(storage.keys.holderGroup(id, group));
  return left.length === 0;
}
