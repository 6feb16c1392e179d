// Loads the package's bundles. Compiling one is half of a start, so V8's compiled code is kept in a file beside it.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { cachedDataVersionTag } from 'node:v8';
import { runInThisContext, Script } from 'node:vm';
import { crc32 } from 'node:zlib';
import { STARTED_CHANNEL } from './started.ts';

const CHECKSUM_BYTES = 4;
const loaded = new Map<string, unknown>();

/** Like `require`, for a CommonJS file. If it has no usable cache, one is written when the first broker has started. */
export function requireBundle(file: string): unknown {
  // In a test runner's sandbox, the bundle must share the sandbox's globals, which only the runner's `require` gives it.
  const isSandboxed = runInThisContext('globalThis') !== globalThis;
  if (isSandboxed || process.env.NODE_DISABLE_COMPILE_CACHE) return createRequire(file)(file);
  if (!loaded.has(file)) loaded.set(file, runWithCache(file));
  return loaded.get(file);
}

function runWithCache(file: string): unknown {
  const source = readFileSync(file);
  // The tag stands for V8's version, its flags and the processor.
  const cacheFile = join(dirname(file), 'code-cache', `${basename(file)}-${cachedDataVersionTag()}`);
  // V8 notices neither a damaged cache nor a changed source of the same length, so one checksum covers both.
  const sourceChecksum = crc32(source);
  const cachedData = readCache(cacheFile, sourceChecksum);
  // A bundle's code is ASCII, and this decoding is several milliseconds faster than UTF-8.
  const wrapped = `(function (module, require, __filename) {${source.toString('latin1')}\n})`;
  const script = new Script(wrapped, { filename: file, ...(cachedData && { cachedData }) });
  if (!cachedData || script.cachedDataRejected) onFirstStart(() => writeCache(cacheFile, sourceChecksum, script));
  const module = { exports: {} };
  script.runInThisContext()(module, createRequire(file), file);
  return module.exports;
}

function onFirstStart(act: () => void): void {
  subscribe(STARTED_CHANNEL, function once() {
    unsubscribe(STARTED_CHANNEL, once);
    act();
  });
}

function readCache(cacheFile: string, sourceChecksum: number): Buffer | undefined {
  try {
    const stored = readFileSync(cacheFile);
    const data = stored.subarray(CHECKSUM_BYTES);
    return stored.readUInt32BE() === crc32(data, sourceChecksum) ? data : undefined;
  } catch {
    return undefined;
  }
}

function writeCache(cacheFile: string, sourceChecksum: number, script: Script): void {
  try {
    mkdirSync(dirname(cacheFile), { recursive: true });
    const stored = Buffer.concat([Buffer.alloc(CHECKSUM_BYTES), script.createCachedData()]);
    stored.writeUInt32BE(crc32(stored.subarray(CHECKSUM_BYTES), sourceChecksum));
    writeFileSync(cacheFile, stored);
  } catch {
    // A package in a read-only folder works the same, and only starts more slowly.
  }
}
