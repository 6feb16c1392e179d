// Loads an export into a test broker, with every right.
import { type FileHandle, open } from 'node:fs/promises';
import { resolve } from 'node:path';
import { Access } from '../../auth/access.ts';
import { OPERATOR } from '../../auth/user.ts';
import type { Broker } from '../../core/broker/broker.ts';
import { batchesOf } from '../../core/toolbox/export-file.ts';
import { importLines } from '../../core/toolbox/import.ts';
import { trustedCaller } from '../../core/vhost/caller.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { BrokerError } from '../../message/errors.ts';
import { EMPTY_TABLE } from '../../message/field.ts';
import { fitsShortString } from '../../message/text.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { unreadable } from '../../runtime/read-bytes.ts';

export interface FileImport {
  /** Gets the vhost that a line names. Returns the one that its message goes to, or undefined to leave it out. */
  vhostFor(named: string | undefined): string | undefined;
  readonly queue?: string | undefined;
  readonly declaresQueues?: boolean;
  readonly isDryRun?: boolean;
}

/** A line's own vhost if the broker has it at this moment, and otherwise the default one. */
export function placementIn({ vhosts, settings }: Broker): (named: string | undefined) => string {
  const names = new Set<string | undefined>(vhosts.all.map(({ name }) => name));
  return (named) => (names.has(named) && named) || settings.defaultVhost;
}

/** Returns a function that loads the file into the whole broker or one vhost. Each line goes to the same place each time. */
export function messageLoader(broker: Broker, file: string): (onlyVhost?: string) => Promise<unknown> {
  const [path, place] = [resolve(file), placementIn(broker)];
  return (onlyVhost) =>
    importFile(broker, path, {
      vhostFor: (named) => (onlyVhost === undefined || onlyVhost === place(named) ? place(named) : undefined),
      declaresQueues: true,
    });
}

/** Resolves with the number of messages, once they are stored. An error names the file. */
export async function importFile(broker: Broker, path: string, how: FileImport): Promise<number> {
  const file = await open(path).catch((error) => {
    throw unreadable(path, error);
  });
  try {
    if (!(await file.stat()).isFile()) throw new InvalidInput('it is not a regular file');
    return await importAll(broker, file, how);
  } catch (error) {
    if (error instanceof BrokerError) throw new InvalidInput(`${path}: ${error.detail}`);
    throw error instanceof InvalidInput ? new InvalidInput(`${path}: ${error.message}`) : error;
  } finally {
    await file.close();
  }
}

async function importAll(broker: Broker, file: FileHandle, how: FileImport): Promise<number> {
  const { queue, declaresQueues, isDryRun = false } = how;
  let total = 0;
  for await (const { vhost: named, queues, lines, firstLine } of batchesOf(file)) {
    const name = how.vhostFor(named);
    if (name === undefined) continue;
    const [vhost, access] = [broker.vhost(name), new Access(OPERATOR, name)];
    if (declaresQueues) declareMissing(vhost, queues);
    const { imported, stopped } = await importLines(broker, vhost, { lines, firstLine, queue, isDryRun }, () => access);
    total += imported;
    if (stopped) throw new InvalidInput(`line ${stopped.line}: ${stopped.reason}. The lines before it are imported`);
  }
  await broker.store.journal.flush();
  return total;
}

/** A name that no queue can have is left to the import, which names its line. */
function declareMissing(vhost: VirtualHost, names: Iterable<string>): void {
  for (const name of names) {
    if (name === '' || !fitsShortString(name) || vhost.queues.has(name)) continue;
    const definition = { name, durable: true, autoDelete: false, exclusive: false, arguments: EMPTY_TABLE };
    vhost.rules.declareQueue(definition, trustedCaller());
  }
}
