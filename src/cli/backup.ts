import type { IncomingMessage } from 'node:http';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { errorText } from '../runtime/startup-error.ts';
import { InvalidBackup, SIGNATURE } from '../storage/maintenance/backup/blocks.ts';
import { AbandonedBackup, type BackupSummary, readBackup } from '../storage/maintenance/backup/reader.ts';
import { ApiClient } from './ctl/api-client.ts';
import { printable } from './ctl/output.ts';
import { type OutputFile, openOutput } from './output-file.ts';
import { amountOf, progressPrinter } from './progress.ts';

export interface BackupFlags {
  readonly url?: string;
  readonly node?: string;
  readonly quiet?: true;
}

/** How long the connection may be silent. It is above the broker's own limit for a reader that stalls. */
const TIMEOUT_MS = 90_000;

const REFUSALS: Record<string, string> = {
  Not_Authorized: 'the broker refused the login',
  'Not management user': 'the user lacks the tag administrator',
  'Not administrator user': 'the user lacks the tag administrator',
  'Not Found': 'that address serves no backups. It must be the HTTP port of a Leveret that has `leveret backup`',
};

export async function backUp(file: string, flags: BackupFlags): Promise<void> {
  const { node, records, bytes } = await save(file, flags).catch((error) => {
    throw new InvalidInput(`No backup was made: ${printable(causeOf(error)).replace(/\.$/, '')}.`);
  });
  if (flags.quiet) return;
  const done = `Backed up ${printable(node)}: ${amountOf(records, bytes)}`;
  if (file === '-') console.error(`${done}.`);
  else console.log(`${done}, in ${file}.`);
}

async function save(file: string, { url, node, quiet }: BackupFlags): Promise<BackupSummary> {
  const api = await ApiClient.find({ url, node, timeoutMs: TIMEOUT_MS }, process.env);
  const output = await openOutput(file, (start) =>
    start.subarray(0, SIGNATURE.length).equals(SIGNATURE) ? undefined : 'exists, and is not an earlier backup',
  );
  const progress = progressPrinter();
  let response: IncomingMessage | undefined;
  try {
    response = await api.download('/backup');
    const summary = await readBackup(copied(chunksOf(response), output), (_page, { records, bytes }) => {
      if (!quiet) progress(`Backing up: ${amountOf(records, bytes)}`);
    });
    await output.commit();
    return summary;
  } finally {
    response?.destroy();
    await output.close();
  }
}

async function* copied(chunks: AsyncIterable<Buffer>, output: OutputFile): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) {
    await output.write(chunk);
    yield chunk;
  }
}

async function* chunksOf(response: IncomingMessage): AsyncGenerator<Buffer> {
  try {
    yield* response;
  } catch {
    // The iterator drops what had arrived before the connection was cut, which may hold the broker's reason.
    for (let rest = response.read(); rest !== null; rest = response.read()) yield rest;
    throw new Error("the connection to the broker was lost or timed out. The broker's log may say why");
  }
}

function causeOf(error: unknown): string {
  if (error instanceof AbandonedBackup) return error.reason;
  if (error instanceof InvalidBackup) return `the broker's answer cannot be used, because ${error.message}`;
  return REFUSALS[errorText(error)] ?? errorText(error);
}
