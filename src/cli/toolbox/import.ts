// Reads an export twice: the broker first checks every line, and only then gets them to keep.

import type { FileHandle } from 'node:fs/promises';
import { type Batch, batchesOf } from '../../core/toolbox/export-file.ts';
import type { Imported } from '../../core/toolbox/import.ts';
import { numberOf } from '../../runtime/count-words.ts';
import { errorText } from '../../runtime/startup-error.ts';
import { chosenVhost } from '../broker-options.ts';
import { path } from '../ctl/api-client.ts';
import type { Flags } from './flags.ts';
import { openForRereading } from './input-file.ts';
import { watchForInterruption } from './interruption.ts';
import type { Outcome } from './outcome.ts';
import { isUncertain, Refusal, Remote } from './remote.ts';
import { messagesOf, progressFor, say, warn } from './words.ts';

export async function importFrom(name: string, flags: Flags): Promise<Outcome> {
  const remote = await Remote.find(flags);
  const file = await openForRereading(name);
  try {
    const work = new Import(remote, file, flags);
    const total = await work.check().catch((error) => {
      throw new Error(`nothing was imported: ${errorText(error)}`);
    });
    if (!flags.dryRun) return await work.publish(total);
    say(`Would import ${messagesOf(total)}. Every line is valid.`);
    return 'done';
  } finally {
    await file.close();
  }
}

class Import {
  private imported = 0;
  /** The first line that is not known to be imported. */
  private nextLine: number;
  private readonly progress: (line: string) => void;

  constructor(
    private readonly remote: Remote,
    private readonly file: FileHandle,
    private readonly flags: Flags,
  ) {
    this.nextLine = flags.fromLine ?? 1;
    this.progress = progressFor(flags);
  }

  /** Returns how many messages there are to import. */
  async check(): Promise<number> {
    const { fromLine } = this.flags;
    const checkedVhosts = new Set<string>();
    let total = 0;
    for await (const batch of batchesOf(this.file, fromLine)) {
      const vhost = this.vhostOf(batch);
      if (!checkedVhosts.has(vhost)) await this.remote.checkVhost(vhost, '. Choose one with -p');
      checkedVhosts.add(vhost);
      total += (await this.send(batch, true)).imported;
      this.progress(`Checked ${messagesOf(total)}`);
    }
    if (total === 0 && fromLine !== undefined) throw new Error(`there is no message at or after line ${fromLine}`);
    return total;
  }

  async publish(total: number): Promise<Outcome> {
    let sent: Batch | undefined;
    const interruption = watchForInterruption(() => this.unknownLines(total, sent, 'the command was ended'));
    try {
      for await (const batch of batchesOf(this.file, this.nextLine)) {
        if (interruption.aborted) return this.stop(total, 'it was interrupted', 'interrupted');
        sent = batch;
        const { imported, stopped } = await this.send(batch, false);
        this.imported += imported;
        this.nextLine = stopped?.line ?? batch.firstLine + batch.lines.length;
        if (stopped) return this.stop(total, stopped.reason);
        this.progress(`Imported ${numberOf(this.imported)} of ${messagesOf(total)}`);
      }
    } catch (error) {
      // An alarm gives 503, as a failure to store does, but is certain to have changed nothing.
      const [, cause] = /^nothing was imported, because (.*)/s.exec(errorText(error)) ?? [];
      if (cause !== undefined || !isUncertain(error)) return this.stop(total, cause ?? errorText(error));
      warn(...this.unknownLines(total, sent, errorText(error)));
      return 'unknown';
    }
    say(`Imported ${messagesOf(this.imported)}.`);
    return 'done';
  }

  private stop(total: number, reason: string, outcome: Outcome = 'incomplete'): Outcome {
    say(
      `Imported ${numberOf(this.imported)} of ${messagesOf(total)}, and stopped: ${reason}.`,
      `To go on, run the same command with --from-line ${this.nextLine}.`,
    );
    return outcome;
  }

  private unknownLines(total: number, sent: Batch | undefined, cause: string): string[] {
    const end = Math.max(this.nextLine + 1, sent ? sent.firstLine + sent.lines.length : 0);
    return [
      `leveret: it is unknown whether lines ${this.nextLine} to ${end - 1} were imported: ${cause}.`,
      `Before them, ${numberOf(this.imported)} of ${messagesOf(total)} were. Look for them with 'leveret messages list'.`,
      `Go on with --from-line ${end} if they have arrived, and with --from-line ${this.nextLine} if not.`,
    ];
  }

  private vhostOf(batch: Batch): string {
    return chosenVhost(this.flags) ?? batch.vhost ?? '/';
  }

  private async send(batch: Batch, isDryRun: boolean): Promise<Imported> {
    const query = new URLSearchParams({ first_line: String(batch.firstLine), dry_run: String(isDryRun) });
    if (this.flags.queue !== undefined) query.set('queue', this.flags.queue);
    const route = `${path`/import/${this.vhostOf(batch)}`}?${query}`;
    return this.remote.call<Imported>('POST', route, Buffer.from(batch.lines.join('\n'))).catch((error) => {
      if (!(error instanceof Refusal && error.status === 413)) throw error;
      throw new Error(`line ${batch.firstLine}: ${error.message}. Raise the broker's management.http.max_body_size`);
    });
  }
}
