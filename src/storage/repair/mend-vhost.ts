// Makes the records that were saved of a vhost agree with each other.

import { type Field, field, stringOf, tableOf } from '../../message/field.ts';
import { Definitions, type QueueDefinition } from '../catalog/definitions.ts';
import { putVhostState, readVhostState } from '../catalog/vhost-state.ts';
import { DELAYED_SECTION, INDEX_SECTION, StreamSection } from '../format/keys.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import { danglingBindings, orphanedOwners } from '../maintenance/orphans.ts';
import { ALL_SECTIONS, readSweeps } from '../queues/sweeper.ts';
import type { Findings } from './findings.ts';
import { rewriteHolders, savedBodies } from './mend-bodies.ts';
import { type Counts, type Mending, mendQueue, mendStream, partitionsAmong, sectionsOf } from './mend-messages.ts';

/** Saved holders and releases may name the ids of lost records. Skipping this many ids spares a search for those. */
const SKIPPED_IDS = 2 ** 32;

const quoted = (name: string): string => JSON.stringify(name);

export async function mendVhost(
  parts: Omit<StorageContext, 'newId'>,
  findings: Findings,
  onMessages: (count: number) => void,
): Promise<void> {
  const { keys, recordReader, journal } = parts;
  const storage: StorageContext = { ...parts, newId: () => nextId++ };
  const definitions = new Definitions(storage);
  const [topology, sweeps] = [await definitions.load(), await readSweeps(storage)];
  const orphans = await orphanedOwners(storage, topology, sweeps);
  const bodies = await savedBodies(storage);
  const [state] = await recordReader.get([keys.single('state')]);
  const ids = [...topology.queues, ...topology.exchanges, ...topology.bindings].map(({ id }) => id);
  const highestId = [...ids, ...orphans, ...bodies.keys()].reduce(
    (a, b) => Math.max(a, b),
    state ? readVhostState(state).nextId : 0,
  );
  let nextId = highestId + SKIPPED_IDS;
  const change = (what: string): void => void findings.changes.push(`in vhost ${quoted(storage.vhost)}, ${what}`);

  // The record of a deleted queue can come back, and the marker of its deletion would then sweep new messages away.
  const deleted = new Set(sweeps.filter(({ section }) => section === ALL_SECTIONS).map(({ owner }) => owner));
  for (const { name } of topology.queues.filter(({ id }) => deleted.has(id))) definitions.deleteQueue(name);
  for (const { name } of topology.exchanges.filter(({ id }) => deleted.has(id))) definitions.deleteExchange(name);
  for (const owner of orphans) change(await adopt(storage, definitions, owner));
  await journal.flush();

  const mended = await definitions.load();
  for (const { id, source, destination, routingKey } of danglingBindings(mended)) {
    definitions.deleteBinding(id);
    const binding = `from ${quoted(source)} to ${quoted(destination)} with the key ${quoted(routingKey)}`;
    change(`the binding ${binding} is removed, because one of its ends is lost`);
  }

  const holders = new Map([...bodies.keys()].map((id): [number, number[]] => [id, []]));
  const { hasUnknownLoss } = findings;
  const mending: Mending = { storage, sweeps, holders, adopted: new Set(orphans), hasUnknownLoss, onMessages };
  for (const queue of mended.queues) {
    const loss = describeLoss(await (isStream(queue) ? mendStream : mendQueue)(mending, queue.id));
    if (loss) findings.losses.push(`queue ${quoted(queue.name)} in vhost ${quoted(storage.vhost)} ${loss}`);
  }
  const unlisted = await rewriteHolders(storage, bodies, holders);
  if (unlisted > 0) change(`the holders of ${unlisted} large bodies are listed again`);
  putVhostState(storage, { nextId, stoppedCleanly: false });
  await journal.flush();
}

/** The type has two spellings, `stream` and `rabbit_stream_queue`. */
const isStream = (queue: QueueDefinition): boolean =>
  /stream/.test(stringOf(queue.arguments.get('x-queue-type')) ?? '');

function describeLoss({ listed, saved }: Counts): string | undefined {
  if (listed === undefined) return `has ${saved}; how many it had is not known`;
  if (saved < listed) return `lost ${listed - saved} of ${listed}`;
  return saved > listed ? `has ${saved}, which is ${saved - listed} more than its index said` : undefined;
}

/** Defines a queue for messages that have none. Its name and arguments are lost. Returns what it did. */
async function adopt(storage: StorageContext, definitions: Definitions, owner: number): Promise<string> {
  const name = `recovered-${owner}`;
  const sections = (await sectionsOf(storage, owner)).filter((section) => section !== INDEX_SECTION);
  const shared = { name, durable: true, autoDelete: false };
  const putQueue = (id: number, fields: Record<string, Field>): void =>
    definitions.putQueue(id, { ...shared, exclusive: false, arguments: tableOf(fields) });

  if (sections.includes(DELAYED_SECTION)) {
    const type = tableOf({ 'x-delayed-type': field.string('fanout') });
    definitions.putExchange(owner, { ...shared, type: 'x-delayed-message', internal: false, arguments: type });
    putQueue(storage.newId(), {});
    const ends = { source: name, destinationKind: 'queue', destination: name } as const;
    definitions.putBinding({ ...ends, routingKey: '', arguments: tableOf({}) });
    return `an exchange is lost, and its delayed messages will arrive in the queue ${quoted(name)}`;
  }
  if (sections.some((section) => section >= StreamSection.times)) {
    const partitions = field.long(Math.max(0, ...partitionsAmong(sections)) + 1);
    putQueue(owner, { 'x-queue-type': field.string('stream'), 'x-partitions': partitions });
  } else {
    const highest = sections.at(-1);
    putQueue(owner, highest ? { 'x-max-priority': field.long(highest) } : {});
  }
  return `the definition of a queue is lost, and its messages are now in ${quoted(name)}`;
}
