import { Definitions } from '../catalog/definitions.ts';
import type { Root } from '../catalog/root.ts';
import { ALL_KEYS, describeKey, partitionOfState, positionOf } from '../format/keys.ts';
import { openRecord } from '../format/record.ts';
import type { RecordReader } from '../journal/record-reader.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import { readBodies } from '../queues/body-records.ts';
import type { Entry } from '../queues/entry.ts';
import { isHeldBy } from '../queues/holders.ts';
import { deriveIndex, EMPTY_INDEX, type QueueIndex, readIndex } from '../queues/queue-index.ts';
import { readEntries } from '../queues/segment-format.ts';
import type { Sweep } from '../queues/sweeper.ts';
import { countListed, loadState } from '../streams/partition-format.ts';
import { danglingBindings, orphanedOwners, orphanedPermissions, orphanedVhostIds, unheldBodies } from './orphans.ts';

export interface CheckObserver {
  onProgress(records: number, bytes: number): void;
  /** Called for each segment that is read. */
  onMessages(count: number): void;
  onQueue(): void;
  onProblem(problem: string): void;
}

/** Verifies the checksum of every record. */
export async function checkRecords(recordReader: RecordReader, observer: CheckObserver): Promise<void> {
  let [records, bytes] = [0, 0];
  for await (const page of recordReader.pages(ALL_KEYS)) {
    for (const [key, record] of page) {
      if (!openRecord(key, record)) observer.onProblem(`${describeKey(key)} is damaged`);
      bytes += record.length;
    }
    records += page.length;
    observer.onProgress(records, bytes);
  }
}

/** Checks that no record outside the vhosts refers to something missing. */
export async function checkRoot(recordReader: RecordReader, root: Root, observer: CheckObserver): Promise<void> {
  for (const id of await orphanedVhostIds(recordReader, root)) {
    observer.onProblem(`vhost number ${id} has records, but is not in the list of vhosts`);
  }
  for (const key of orphanedPermissions(root)) observer.onProblem(`${describeKey(key)} is for a user who is missing`);
}

/** Checks that a vhost's queues match their indexes, and that no record refers to something missing. */
export async function checkVhost(
  storage: StorageContext,
  unswept: ReadonlyMap<number, Sweep[]>,
  observer: CheckObserver,
): Promise<void> {
  const topology = await new Definitions(storage).load();
  const inVhost = `in vhost ${JSON.stringify(storage.vhost)}`;
  const sweeps = [...unswept.values()].flat();
  for (const owner of await orphanedOwners(storage, topology, sweeps)) {
    observer.onProblem(`queue number ${owner} ${inVhost} has records, but no definition`);
  }
  for (const { source, destination } of danglingBindings(topology)) {
    const ends = `from ${JSON.stringify(source)} to ${JSON.stringify(destination)}`;
    observer.onProblem(`the binding ${ends} ${inVhost} has an end that is missing`);
  }
  const unheld = await unheldBodies(storage);
  if (unheld > 0) observer.onProblem(`${unheld} large bodies ${inVhost} have no list of holders`);
  for (const { id, name } of topology.queues) {
    const subject = `queue ${JSON.stringify(name)} ${inVhost}`;
    if (await checkStream(subject, storage, id, observer)) continue;
    let missingBodies = 0;
    const found = await deriveIndex(storage, id, unswept.get(id) ?? [], async (entries) => {
      observer.onMessages(entries.length);
      missingBodies += await countMissingBodies(storage, id, entries);
    });
    const [record] = await storage.recordReader.get([storage.keys.index(id)]);
    const [listed, held] = [totalOf(record ? readIndex(record) : EMPTY_INDEX), totalOf(found)];

    observer.onQueue();
    if (missingBodies > 0) observer.onProblem(`${subject} has ${missingBodies} messages whose body is missing`);
    if (listed.count !== held.count || listed.bytes !== held.bytes) {
      observer.onProblem(
        `${subject} should hold ${listed.count} messages (${listed.bytes} bytes), but holds ${held.count} (${held.bytes})`,
      );
    }
  }
}

/** Checks that each partition holds every offset in its state. Returns false unless the owner is a stream with data. */
async function checkStream(
  subject: string,
  storage: StorageContext,
  owner: number,
  observer: CheckObserver,
): Promise<boolean> {
  const { keys, recordReader } = storage;
  const states = await recordReader.page({ gte: keys.partitionState(owner, 0), lt: keys.groups(owner).lt });
  for (const partition of states.flatMap(([key]) => partitionOfState(key) ?? [])) {
    const { first, end } = await loadState(storage, owner, partition);
    const bound = (seq: number): Buffer => keys.bound({ owner, section: partition, seq });
    let [missing, next, held] = [end - first, first, 0];
    for await (const page of recordReader.pages({ gte: bound(first), lt: bound(end) })) {
      for (const [key, record] of page) {
        const reader = openRecord(key, record);
        const entries = reader ? readEntries(reader) : [];
        const segmentEnd = positionOf(key).seq + 1;
        observer.onMessages(entries.length);
        held += entries.length;
        // An empty segment stands for offsets that an import skipped, or whose loss a repair has already reported.
        if (reader && entries.length === 0) missing -= segmentEnd - next;
        missing -= entries.length - (await countMissingBodies(storage, owner, entries));
        next = segmentEnd;
      }
    }
    missing ||= Math.max(0, (await countListed(storage, owner, partition, first)) - held);
    if (missing !== 0)
      observer.onProblem(`${subject} lacks ${missing} of the ${end - first} messages of partition ${partition}`);
  }
  if (states.length > 0) observer.onQueue();
  return states.length > 0;
}

async function countMissingBodies(storage: StorageContext, owner: number, entries: Entry[]): Promise<number> {
  let missing = 0;
  for (const { bodyId } of entries.filter((entry) => entry.bodyId > 0)) {
    const [message] = await readBodies(storage, [bodyId]);
    if (!message || !(await isHeldBy(storage, bodyId, owner))) missing++;
  }
  return missing;
}

function totalOf({ priorities }: QueueIndex): { count: number; bytes: number } {
  return priorities.reduce(
    (sum, priority) => ({ count: sum.count + priority.count, bytes: sum.bytes + priority.bytes }),
    {
      count: 0,
      bytes: 0,
    },
  );
}
