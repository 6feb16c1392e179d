import { writeFileSync } from 'node:fs';
import { Socket } from 'node:net';

/** How much a reader of the log may fall behind before lines are dropped. */
const MAX_UNREAD_BYTES = 1024 * 1024;
const EXIT_TIMEOUT_MS = 1000;

/** Standard output as a log. It drops the lines that cannot be written, because a log must never stop the broker. */
export class LogOutput {
  /** Called when lines can be written again, with the number that were dropped. */
  onRecovered = (_dropped: number): void => {};
  private dropped = 0;
  /** A failed write to a file may have left a part of its line. */
  private isAmidLine = false;
  private isClosed = false;

  constructor(private readonly stream: NodeJS.WriteStream & { fd: number } = process.stdout) {
    if (!this.isTerminal && stream === process.stdout) return;
    // Every write to a terminal that has closed fails. The broker goes on without its log.
    stream.removeAllListeners('error').on('error', () => {
      this.isClosed = true;
    });
  }

  get isTerminal(): boolean {
    return this.stream.isTTY === true;
  }

  write(line: string): void {
    if (this.isClosed) return;
    if (!this.tryWrite(line)) {
      this.dropped++;
      return;
    }
    const { dropped } = this;
    if (dropped === 0) return;
    this.dropped = 0;
    this.onRecovered(dropped);
    // If the notice was dropped too, the next one must give its number.
    if (this.dropped > 0) this.dropped = dropped;
  }

  /** Lines that a pipe has not taken would keep the process alive for ever. */
  exitSoon(): void {
    setTimeout(() => process.exit(), EXIT_TIMEOUT_MS).unref();
  }

  private tryWrite(line: string): boolean {
    const { stream } = this;
    const { fd } = stream;
    if (stream instanceof Socket) {
      const hasRoom = stream.writableLength < MAX_UNREAD_BYTES;
      if (hasRoom) stream.write(line);
      return hasRoom;
    }
    try {
      writeFileSync(fd, this.isAmidLine ? `\n${line}` : line);
      this.isAmidLine = false;
    } catch {
      this.isAmidLine = true;
    }
    return !this.isAmidLine;
  }
}
