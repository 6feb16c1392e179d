import {
  appendFileSync,
  closeSync,
  createReadStream,
  createWriteStream,
  existsSync,
  mkdirSync,
  openSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { errorText } from '../runtime/startup-error.ts';
import type { LogFileSettings, RotationTime } from './config/log-settings.ts';

const MODE = 0o640;
const ROTATION_RETRY_MS = 60_000;

/**
 * The file of `log.file`, rotated to `.0`, `.1` and so on. It is opened for each line, so logrotate needs no signal. Lines
 * that cannot be written are dropped, because a log must never stop the broker.
 */
export class LogFile {
  /** Called when lines can be written again, with the number that were dropped. */
  onRecovered = (_dropped: number): void => {};
  /** Resolves when the last rotated file is compressed. The next rotation waits for that. */
  compressing: Promise<void> | undefined;
  private dropped = 0;
  private rotatesAtMs: number;
  private retriesAtMs = 0;

  constructor(
    private readonly settings: LogFileSettings,
    private readonly nowMs = Date.now,
  ) {
    const { path, rotatesAt } = settings;
    try {
      mkdirSync(dirname(path), { recursive: true });
      appendFileSync(path, '', { mode: MODE });
    } catch (error) {
      throw new InvalidInput(`log.file cannot be written (${errorText(error)}). Name another, or set it to false`);
    }
    this.rotatesAtMs = nextTime(rotatesAt, nowMs());
  }

  write(line: string): void {
    try {
      if (this.isDue()) this.tryRotate();
      appendFileSync(this.settings.path, this.dropped > 0 && this.endsInsideLine() ? `\n${line}` : line, {
        mode: MODE,
      });
    } catch {
      this.dropped++;
      return;
    }
    const { dropped } = this;
    this.dropped = 0;
    if (dropped > 0) this.onRecovered(dropped);
  }

  /** A full disk takes the start of a line, and the next one must not be joined to it. */
  private endsInsideLine(): boolean {
    const { path } = this.settings;
    const file = statSync(path, { throwIfNoEntry: false });
    if (!file?.isFile() || file.size === 0) return false;
    const [descriptor, last] = [openSync(path, 'r'), Buffer.alloc(1)];
    try {
      readSync(descriptor, last, 0, 1, file.size - 1);
      return last.toString() !== '\n';
    } finally {
      closeSync(descriptor);
    }
  }

  private isDue(): boolean {
    const { path, maxBytes } = this.settings;
    const file = statSync(path, { throwIfNoEntry: false });
    // A device, such as /dev/stdout, must not be renamed.
    if (!file?.isFile() || path.startsWith('/dev/') || this.compressing) return false;
    if (this.nowMs() < this.retriesAtMs) return false;
    return this.nowMs() >= this.rotatesAtMs || (maxBytes > 0 && file.size >= maxBytes);
  }

  /** A file that is a mount of its own, or in a read-only folder, cannot be renamed. It grows instead. */
  private tryRotate(): void {
    try {
      this.rotate();
    } catch {
      this.retriesAtMs = this.nowMs() + ROTATION_RETRY_MS;
    }
  }

  private rotate(): void {
    const { path, count, compresses, rotatesAt } = this.settings;
    this.rotatesAtMs = nextTime(rotatesAt, this.nowMs());
    const rotated = (index: number): string => `${path}.${index}${compresses ? '.gz' : ''}`;
    // Only the files before the first gap move, so a rotation that keeps failing pushes no old file out.
    let gap = 0;
    while (gap < count - 1 && existsSync(rotated(gap))) gap++;
    for (let index = gap; index > 0; index--) renameSync(rotated(index - 1), rotated(index));
    if (count === 0) rmSync(path);
    else renameSync(path, `${path}.0`);
    if (count === 0 || !compresses) return;
    this.compressing = pipeline(
      createReadStream(`${path}.0`),
      createGzip(),
      createWriteStream(rotated(0), { mode: MODE }),
    )
      .then(() => rmSync(`${path}.0`))
      // After a failure the uncompressed file stays.
      .catch(() => {})
      .finally(() => {
        this.compressing = undefined;
      });
  }
}

function nextTime(time: RotationTime | undefined, afterMs: number): number {
  if (!time) return Infinity;
  const date = new Date(afterMs);
  date.setMinutes(time.minute, 0, 0);
  while (date.getTime() <= afterMs || !matches(date, time)) date.setTime(date.getTime() + 3_600_000);
  return date.getTime();
}

function matches(
  date: Date,
  { hour = date.getHours(), weekday = date.getDay(), day = date.getDate() }: RotationTime,
): boolean {
  const lastDay = new Date(date.getFullYear(), date.getMonth() + 1, 0).getDate();
  return hour === date.getHours() && weekday === date.getDay() && (day === 'last' ? lastDay : day) === date.getDate();
}
