// A quorum queue drops a message that comes back to it at its delivery limit, and an interruption or a copy gives
// messages back. Where the limit cannot be raised, each such message is written to a file as it arrives, in the form
// that `messages import` reads.
import { randomUUID } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { lineOf } from '../../core/toolbox/line-format.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { Delivery } from '../delivery.ts';
import { messagesIn, type QueueName } from './report.ts';

export class RescueFile {
  private readonly path: string;
  private held: Delivery[] = [];
  private failure: string | undefined;

  constructor(
    folder: string,
    private readonly queue: QueueName,
  ) {
    this.path = join(folder, `leveret-rescued-${randomUUID()}.jsonl`);
  }

  get count(): number {
    return this.held.length;
  }

  add(delivery: Delivery): void {
    this.held.push(delivery);
    this.write([delivery], 'a');
  }

  /** Forgets the messages up to this one. The file goes with its last message. */
  release({ tag }: Delivery): void {
    const rest = this.held.filter((delivery) => delivery.tag > tag);
    if (rest.length === this.held.length) return;
    this.held = rest;
    if (rest.length > 0) this.write(rest, 'w');
    else this.attempt(() => rmSync(this.path, { force: true }));
  }

  /** What the operator must know once the source has its messages back. Undefined if it has dropped none. */
  get problem(): string | undefined {
    if (this.count === 0) return undefined;
    const dropped = `the source may have dropped or dead-lettered ${messagesIn(this.count)} at its delivery limit`;
    return this.failure
      ? `${dropped}, and no file could be written for them: ${this.failure}`
      : `${dropped}. If Leveret lacks them, run: leveret messages import ${this.path}`;
  }

  private write(deliveries: Delivery[], flag: 'a' | 'w'): void {
    const place = { vhost: this.queue.vhost, queue: this.queue.name };
    const lines = deliveries.map(({ message, hasDied }) => `${lineOf({ ...message, hasDied }, place)}\n`);
    this.attempt(() => writeFileSync(this.path, lines.join(''), { flag, mode: 0o600, flush: true }));
  }

  /** An error must not end the migration, since that is just what would drop the messages. */
  private attempt(change: () => void): void {
    try {
      change();
    } catch (error) {
      this.failure = errorText(error);
    }
  }
}
