// The ways in which the sweep damages a database's files.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Random } from '../../simulation/random.ts';

const SECTOR_BYTES = 512;

export interface Injury {
  readonly kind: 'removal' | 'bit flip' | 'truncation' | 'zeroed sector';
  readonly file: string;
  /** The bytes that are hit. */
  readonly from: number;
  readonly to: number;
  readonly bit?: number;
}

export function removals(folder: string): Injury[] {
  return readdirSync(folder).map((file) => ({ kind: 'removal', file, from: 0, to: Infinity }));
}

/** Every file is as likely as any other. One hit in four is near its end, where a table has its index and a log its tail. */
export function randomInjury(folder: string, random: Random): Injury {
  const file = random.pick(readdirSync(folder).filter((name) => !/^(LOG|LOCK)/.test(name)));
  const { size } = statSync(join(folder, file));
  const at = size - 1 - random.below(random.oneIn(4) ? Math.min(size, 2048) : size);
  const sector = at - (at % SECTOR_BYTES);
  return random.pick<Injury>([
    { kind: 'bit flip', file, from: at, to: at + 1, bit: random.below(8) },
    { kind: 'truncation', file, from: at, to: Infinity },
    { kind: 'zeroed sector', file, from: sector, to: Math.min(size, sector + SECTOR_BYTES) },
  ]);
}

export function inflict(folder: string, { kind, file, from, to, bit = 0 }: Injury): void {
  const path = join(folder, file);
  const bytes = readFileSync(path);
  if (kind === 'bit flip') bytes[from] ^= 1 << bit;
  if (kind === 'zeroed sector') bytes.fill(0, from, to);
  if (kind === 'removal') rmSync(path);
  else writeFileSync(path, kind === 'truncation' ? bytes.subarray(0, from) : bytes);
}

/** A hash for each file under a folder, and an entry for each folder. */
export function fingerprint(folder: string): Record<string, string> {
  const hashOf = (path: string) =>
    statSync(path).isDirectory() ? 'folder' : createHash('sha1').update(readFileSync(path)).digest('hex');
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  return Object.fromEntries(names.map((name) => [name, hashOf(join(folder, name))]));
}
