// Reads what can be read of a damaged log.
import { type KeyVersion, VarintReader } from '../engines/leveldb/encoding.ts';
import { BATCH_HEADER_BYTES } from '../engines/leveldb/inspect.ts';
import { type LogPart, readLogParts, splitAtDamage } from '../engines/leveldb/log-file.ts';
import { openRecord } from '../format/record.ts';

export type LoggedChange = Omit<KeyVersion, 'sequence'>;

const ChangeType = { deletion: 0, put: 1 } as const;
/** No key is longer, which keeps the search for the next record quick. */
const MAX_KEY_BYTES = 4096;

/** The changes of a log, in order. In a log that is not damaged, what follows the last whole batch was never confirmed. */
export function salvageLog(file: Buffer, isDamaged: boolean): LoggedChange[] {
  const parts = readLogParts(file);
  return (isDamaged ? parts : splitAtDamage(parts).records).flatMap((part) => [...changesIn(part)]);
}

/** Where the start of a change is not known, it is found by the checksum that Leveret puts into every value. */
function* changesIn({ kind, data }: LogPart): Generator<LoggedChange> {
  let isAtChange = kind === 'record';
  for (let offset = isAtChange ? BATCH_HEADER_BYTES : 0; offset < data.length; ) {
    const reader = new VarintReader(data, offset);
    const change: LoggedChange | undefined =
      isAtChange || data[offset] === ChangeType.put ? readChange(reader) : undefined;
    if (change && (isAtChange || (change.value && openRecord(change.key, change.value)))) {
      yield change;
      offset = reader.offset;
      // A deletion has no checksum of its own, so it is taken only from a fragment that is intact.
      isAtChange = kind === 'record' || kind === 'partial';
    } else if (isAtChange) {
      return;
    } else {
      offset++;
    }
  }
}

function readChange(reader: VarintReader): LoggedChange | undefined {
  try {
    const type = reader.byte();
    const keyBytes = reader.varint();
    if (keyBytes === 0 || keyBytes > MAX_KEY_BYTES) return undefined;
    const key = reader.bytes(keyBytes);
    return { key, value: type === ChangeType.deletion ? undefined : reader.bytes() };
  } catch {
    return undefined;
  }
}
