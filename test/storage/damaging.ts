// Helpers that damage a stopped broker's records and files, and inspect the result.
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Engine, KeyValue } from '../../src/storage/engine.ts';
import { LevelEngine } from '../../src/storage/engines/level-engine.ts';
import type { Area } from '../../src/storage/format/keys.ts';
import { runLeveret } from '../support/process.ts';
import { DEFAULT_VHOST, durableStage, numbered, recordsIn, scratchFolder } from '../support/stage.ts';

export const NAMES_THE_REPAIR = /The store is damaged: .*`leveret store repair`/;

export async function edit(dataDir: string, change: (engine: Engine) => Promise<void>) {
  const engine = await LevelEngine.open(dataDir);
  await change(engine);
  await engine.close();
}

/** Flips one bit in the first record that matches. LevelDB's own checksums stay good. */
export const damage = (dataDir: string, matches: (record: KeyValue) => boolean) => () =>
  edit(dataDir, async (engine) => {
    const [key, value] = (await recordsIn(engine)).find(matches) as KeyValue;
    value[value.length - 1] ^= 1;
    await engine.write([{ type: 'put', key, value }]);
  });

/** Deletes the first record that matches. */
export const remove = (dataDir: string, matches: (record: KeyValue) => boolean) => () =>
  edit(dataDir, async (engine) => {
    const [key] = (await recordsIn(engine)).find(matches) as KeyValue;
    await engine.write([{ type: 'del', key }]);
  });

export function inArea(area: Area) {
  const { gte, lt } = DEFAULT_VHOST.area(area);
  return ([key]: KeyValue) => key.compare(gte) >= 0 && key.compare(lt) < 0;
}

/** The path of the newest of LevelDB's files whose name matches. */
export function fileOf(dataDir: string, pattern: RegExp): string {
  const names = readdirSync(join(dataDir, 'leveldb')).filter((name) => pattern.test(name));
  return join(dataDir, 'leveldb', names.sort().at(-1) as string);
}

export function rewrite(path: string, change: (bytes: Buffer) => Buffer | undefined): void {
  const bytes = readFileSync(path);
  writeFileSync(path, change(bytes) ?? bytes);
}

export function flipBit(path: string, offsetIn: (bytes: Buffer) => number): void {
  rewrite(path, (bytes) => {
    bytes[offsetIn(bytes)] ^= 1;
    return bytes;
  });
}

export function copyOf(dataDir: string | URL): string {
  const copy = scratchFolder();
  cpSync(dataDir, copy, { recursive: true });
  return copy;
}

export const JOBS = numbered(40).map((number) => `job ${number} `.padEnd(1000, '.'));

/** A stopped broker whose queue `jobs` holds `JOBS`, a segment each: the first half in a table, the rest in the log. */
export async function stoppedWithJobs() {
  const broker = await durableStage({ httpPort: 0 });
  for (const half of [JOBS.slice(0, 20), JOBS.slice(20)]) {
    if (half[0] !== JOBS[0]) await broker.restart();
    const client = await broker.client();
    await client.assertQueue('jobs');
    for (const body of half) await client.send('jobs', body);
  }
  await broker.close();
  return broker;
}

export async function healthOf({ httpUrl }: { httpUrl: string | undefined }) {
  const response = await fetch(new URL('/health', httpUrl));
  return { status: response.status, reason: ((await response.json()) as { reason?: string }).reason };
}

/** `text` is the command's whole output. */
export async function storeCommand(...args: string[]) {
  const { code, lines, stderr } = await runLeveret(['store', ...args]).ended;
  return { code, text: [...lines, stderr].join('\n') };
}
