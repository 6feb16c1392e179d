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

  write(line: string): void {
    if (!this.tryWrite(line)) {
      this.dropped++;
      return;
    }
    const { dropped } = this;
    this.dropped = 0;
    if (dropped > 0) this.onRecovered(dropped);
  }

  /** Lines that a pipe has not taken would keep the process alive for ever. */
  exitSoon(): void {
    setTimeout(() => process.exit(), EXIT_TIMEOUT_MS).unref();
  }

  private tryWrite(line: string): boolean {
    const { stdout } = process;
    const { fd } = stdout;
    if (stdout instanceof Socket) {
      const hasRoom = stdout.writableLength < MAX_UNREAD_BYTES;
      if (hasRoom) stdout.write(line);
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
