// Writes and reads files of messages, in JSON Lines. A browser holds all of such a file at once.
import { request } from '../api/http.ts';
import { formatBytes } from '../components/format.ts';
import type { Selecting } from '../messages/search.ts';

export const MAX_FILE_BYTES = 250_000_000;
/** The broker takes 2,000 lines and 32 MiB in one request. */
const MAX_BATCH = { lines: 2000, chars: 4_000_000 };

export interface Exported {
  readonly parts: Blob[];
  readonly messages: number;
  readonly bytes: number;
  readonly tooLarge: number;
}

export async function exportMessages(
  target: string,
  selecting: Selecting,
  signal: AbortSignal,
  report: (progress: Exported) => void,
): Promise<Exported> {
  type Page = { lines: string[]; too_large: number; next: string | null };
  const exported = { parts: [] as Blob[], messages: 0, bytes: 0, tooLarge: 0 };
  let cursor: string | undefined;
  do {
    const page = await request<Page>('POST', `${target}/export`, { ...selecting, cursor });
    signal.throwIfAborted();
    const part = new Blob(page.lines.map((line) => `${line}\n`));
    exported.parts.push(part);
    exported.messages += page.lines.length;
    exported.bytes += part.size;
    exported.tooLarge += page.too_large;
    if (exported.bytes > MAX_FILE_BYTES)
      throw tooLarge('Nothing was saved. Narrow the filter, or use “leveret messages export”.');
    report({ ...exported });
    cursor = page.next ?? undefined;
  } while (cursor);
  return exported;
}

const tooLarge = (advice: string): Error =>
  new Error(`The console takes files of up to ${formatBytes(MAX_FILE_BYTES)}. ${advice}`);

export async function linesOf(file: File): Promise<string[]> {
  if (file.size > MAX_FILE_BYTES) throw tooLarge('Use “leveret messages import” for this one.');
  const bytes = new Uint8Array(await file.arrayBuffer());
  // Windows PowerShell saves a command's output as UTF-16, with a byte order mark.
  const encoding = { '255,254': 'utf-16le', '254,255': 'utf-16be' }[bytes.subarray(0, 2).join()] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true })
      .decode(bytes)
      .trimEnd()
      .split(/\r\n?|\n/);
  } catch {
    throw new Error('The file is not UTF-8 text. Unpack it if it is packed, or save it as UTF-8.');
  }
}

export interface Batch {
  readonly firstLine: number;
  readonly lastLine: number;
  readonly body: Blob;
}

/** Lines are numbered from 1. */
export function* batchesOf(lines: string[], fromLine: number): Generator<Batch> {
  let [start, chars] = [fromLine - 1, 0];
  for (let end = start + 1; end <= lines.length; end++) {
    chars += lines[end - 1]?.length ?? 0;
    const next = lines[end];
    if (next !== undefined && end - start < MAX_BATCH.lines && chars + next.length <= MAX_BATCH.chars) continue;
    yield { firstLine: start + 1, lastLine: end, body: new Blob([lines.slice(start, end).join('\n')]) };
    [start, chars] = [end, 0];
  }
}
