import type { Reader } from '../../message/reader.ts';
import type { StorageContext } from '../journal/storage-context.ts';

export interface VhostState {
  /** The lowest id that no record uses. */
  readonly nextId: number;
  readonly stoppedCleanly: boolean;
}

export function readVhostState(reader: Reader): VhostState {
  return { nextId: reader.longlong(), stoppedCleanly: reader.octet() !== 0 };
}

export function putVhostState({ journal, keys }: StorageContext, { nextId, stoppedCleanly }: VhostState): void {
  journal.put(keys.single('state'), (writer) => {
    writer.longlong(nextId);
    writer.octet(Number(stoppedCleanly));
  });
}
