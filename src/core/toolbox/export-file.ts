// Cuts an export into the batches that an import takes. The command and the test kit both read files through it.
import type { FileHandle } from 'node:fs/promises';
import { textFromJson } from '../../message/json-values.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { readLines } from '../../runtime/text-file.ts';
import { MAX_IMPORT_LINES } from './import.ts';

/** Room for a body of 128 MiB in Base64. */
const MAX_LINE_CHARS = 200_000_000;
/** A longer line makes a batch by itself. */
const BATCH_CHARS = 1024 * 1024;

/** Consecutive lines that name the same vhost. */
export interface Batch {
  readonly vhost: string | undefined;
  readonly queues: Set<string>;
  readonly firstLine: number;
  /** Blank lines are among them, so that each keeps its number. */
  readonly lines: string[];
}

export async function* batchesOf(file: FileHandle, fromLine = 1): AsyncGenerator<Batch> {
  let batch: Batch | undefined;
  let [number, chars] = [0, 0];
  for await (const text of readLines(file, MAX_LINE_CHARS)) {
    if (++number < fromLine) continue;
    // This also drops the byte order mark of a file that was appended to another.
    const line = text.trim();
    const place = line === '' ? undefined : placeIn(line, number);
    const isFull = batch?.lines.length === MAX_IMPORT_LINES || chars + line.length > BATCH_CHARS;
    if (batch && (isFull || (place && place.vhost !== batch.vhost))) {
      yield batch;
      [batch, chars] = [undefined, 0];
    }
    if (place) batch ??= { vhost: place.vhost, queues: new Set(), firstLine: number, lines: [] };
    if (place?.queue !== undefined) batch?.queues.add(place.queue);
    batch?.lines.push(line);
    chars += line.length;
  }
  if (batch) yield batch;
}

/** Names only the faults of a whole file's form. The import names those of a line. */
function placeIn(line: string, number: number): { vhost?: string | undefined; queue?: string | undefined } {
  const wrongForm = (form: string, program: string): InvalidInput =>
    new InvalidInput(
      `line ${number} begins ${form}, but an import takes one message on each line. Convert it with jq -c '${program}'`,
    );
  if (line.startsWith('[')) throw wrongForm('a JSON array', '.[]');
  if (line === '{') throw wrongForm('pretty-printed JSON', '.');
  try {
    const { vhost, queue } = JSON.parse(line);
    return {
      vhost: typeof vhost === 'string' ? vhost : undefined,
      queue: typeof queue === 'string' ? textFromJson(queue) : undefined,
    };
  } catch {
    return {};
  }
}
