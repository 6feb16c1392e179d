// Makes the records that were saved agree with each other, so that a broker can open them and the check passes.

import { systemClocks } from '../../runtime/clock.ts';
import { silentLogger } from '../../runtime/logger.ts';
import { CLUSTER_ID, GLOBAL_PARAMETER, newClusterId } from '../catalog/cluster-id.ts';
import type { Root } from '../catalog/root.ts';
import type { Engine } from '../engine.ts';
import { describeKey, VhostKeys } from '../format/keys.ts';
import { DEFAULT_MEMORY_LIMITS } from '../journal/memory-limits.ts';
import { orphanedPermissions, orphanedVhostIds } from '../maintenance/orphans.ts';
import { Store } from '../store.ts';
import type { Findings } from './findings.ts';
import { mendVhost } from './mend-vhost.ts';

/** Closes the engine. */
export async function mendStore(engine: Engine, findings: Findings, onProgress: (line: string) => void): Promise<void> {
  const logger = silentLogger;
  const store = new Store({ engine, clock: systemClocks.monotonic, logger, memory: DEFAULT_MEMORY_LIMITS });
  const { journal, budget, scheduler } = store;
  const recordReader = store.readerOn(engine);
  const onMessages = (count: number): void => {
    findings.savedMessages += count;
    onProgress(`Counting: ${findings.savedMessages} messages`);
  };
  try {
    const root = await store.readRoot();
    store.adopt(root);
    // Vhost ids are reused, so an old deletion marker that the salvage brought back would delete a live vhost.
    for (const id of root.vhostIds.values()) if (root.deletedIds.has(id)) store.forgetDeleted(id);
    const orphans = await orphanedVhostIds(recordReader, root);
    const unlisted = unlistedVhostNames(root);
    for (const id of orphans) {
      const name = (orphans.length === 1 && unlisted.length === 1 && unlisted[0]) || `recovered-${id}`;
      store.register(name, id);
      findings.changes.push(`vhost number ${id} had lost its name, and is now ${JSON.stringify(name)}`);
    }
    for (const key of orphanedPermissions(root)) {
      journal.delete(key);
      findings.changes.push(`${describeKey(key)} is removed, because its user is lost`);
    }
    findings.users = valuesIn(root, 'user').map(({ name }) => String(name));
    if (findings.hasUnknownLoss) keepFromCountingAsNew(store, root, findings);
    const reclaimer = { delete: (key: Buffer) => journal.delete(key), async untilCaughtUp() {} };
    for (const [vhost, id] of store.vhostIds) {
      await mendVhost(
        { vhost, keys: new VhostKeys(id), journal, recordReader, budget, scheduler, logger, reclaimer },
        findings,
        onMessages,
      );
    }
  } catch (error) {
    await store.close().catch(() => {});
    throw error;
  }
  await store.close();
}

/** A store without a cluster id counts as new, and a start replaces the users of a new store with the default one. */
function keepFromCountingAsNew({ catalog }: Store, root: Root, findings: Findings): void {
  if (valuesIn(root, GLOBAL_PARAMETER).some(({ name }) => name === CLUSTER_ID)) return;
  if (findings.users.length === 0) {
    findings.changes.push('no user is left, so the next start adds the default user or those of its definitions');
    return;
  }
  catalog.register(GLOBAL_PARAMETER, { put() {}, delete() {} }).put([CLUSTER_ID], newClusterId());
  findings.changes.push('the cluster id is lost, and a new one is made');
}

function valuesIn({ catalog }: Root, kind?: string): { name?: unknown; vhost?: unknown }[] {
  return [...catalog.values()].filter((item) => item.kind === (kind ?? item.kind)).map(({ json }) => JSON.parse(json));
}

/** The names that permissions, policies and descriptions speak of, and that the list of vhosts lacks. */
function unlistedVhostNames(root: Root): string[] {
  const names = valuesIn(root).flatMap(({ vhost }) => (typeof vhost === 'string' ? [vhost] : []));
  return [...new Set(names)].filter((name) => !root.vhostIds.has(name));
}
