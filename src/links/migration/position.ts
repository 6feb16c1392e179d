// How far a queue's migration has come. Leveret stores it in one batch with the messages, so it is never wrong about them.

export interface Position {
  /** The id of the broker that the messages come from. */
  readonly source: string;
  readonly method: 'move' | 'copy' | 'stream';
  /** How many messages are stored. */
  readonly total: number;
  /** Moving: the fingerprints of stored messages that the source may still have, since their ack may not have reached it. */
  readonly unsettled: readonly string[];
  /** Moving: how many other messages the source has. */
  readonly others: number;
  /** Moving: set once the source has changed during an interruption, so that its count tells nothing of `unsettled`. */
  readonly isInDoubt?: boolean;
  /** Moving: set while an acknowledgement of `unsettled` may be on its way. Without it, none was sent. */
  readonly isAcknowledging?: boolean;
  /** Copying: the sum of the stored messages' fingerprints. */
  readonly sum: number;
  /** A stream: the offset to read next, or 0 at first. */
  readonly next: number;
  /** A stream: the fingerprint of the message before `next`. */
  readonly newest?: string | undefined;
  /** The size of the body that Leveret refused last, if that is where the migration stopped. */
  readonly refusedBytes?: number | undefined;
}

/** What a checkpoint holds. Leveret may store only the first messages of a batch, and then says how many. */
export interface Note {
  readonly before: Position;
  /** For each message of the batch, its fingerprint. In a stream, its offset and a colon come first. */
  readonly keys: readonly string[];
}

const SUM_BYTES = 6;

export function startOf(source: string, method: Position['method']): Position {
  return { source, method, total: 0, unsettled: [], others: 0, sum: 0, next: 0 };
}

/** A sum, unlike a chain of hashes, is the same in any order, and a queue with priorities may vary that. */
export function sumOf(start: number, fingerprints: readonly string[]): number {
  const add = (sum: number, fingerprint: string): number =>
    (sum + Buffer.from(fingerprint, 'base64url').readUIntBE(0, SUM_BYTES)) % 2 ** (8 * SUM_BYTES);
  return fingerprints.reduce(add, start);
}

export const offsetIn = (key: string): number => Number.parseInt(key, 10);

export function positionAfter({ before, keys }: Note, imported: number): Position {
  if (imported === 0) return before;
  const stored = keys.slice(0, imported);
  const counted = { ...before, total: before.total + imported, refusedBytes: undefined };
  switch (before.method) {
    case 'move':
      return { ...counted, unsettled: [...before.unsettled, ...stored], others: before.others - imported };
    case 'copy':
      return { ...counted, sum: sumOf(before.sum, stored) };
    case 'stream': {
      const [offset, newest] = String(stored.at(-1)).split(':');
      return { ...counted, next: Number(offset) + 1, newest };
    }
  }
}
