import { totalmem } from 'node:os';
import { getHeapStatistics } from 'node:v8';
import { freeBytesIn } from '../../runtime/free-space.ts';
import { setImmediate } from '../../runtime/real-time.ts';
import type { Watermark } from './settings.ts';

/** Watches one resource. */
export interface Gauge {
  /** What blocked clients are told. */
  readonly reason: string;
  /** Resolves with figures for the log if the resource is short, and with undefined if there is enough. */
  shortage(): Promise<object | undefined>;
  setLimit?(bytes: number): void;
}

/** The alarm is raised at this share of the old generation's limit. At the limit itself, V8 ends the process. */
const HEAP_SHARE = 0.7;
/** The young generation's part of `heap_size_limit`: 48 MiB on Node 20, and up to 192 MiB in a large heap on Node 24. */
const YOUNG_GENERATION = { minBytes: 48 * 1024 * 1024, maxBytes: 192 * 1024 * 1024, share: 0.1 };

export const LOW_ON_MEMORY = 'low on memory';
export const LOW_ON_DISK = 'low on disk';

/** In a container, a share refers to the container's memory. */
export function bytesOf(watermark: Watermark): number {
  if ('bytes' in watermark) return watermark.bytes;
  return Math.round(watermark.share * Math.min(totalmem(), process.constrainedMemory() || Infinity));
}

/**
 * V8 reports only the limit of both generations together. `--max-old-space-size` shrinks the old one alone, so with
 * that flag the estimate could be far too high, and the flag's own value is used.
 */
export function oldGenerationLimitBytes(): number {
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ');
  const givenMiB = Number([...flags.matchAll(/--max[-_]old[-_]space[-_]size=(\d+)/g)].at(-1)?.[1]);
  const { heap_size_limit } = getHeapStatistics();
  const { minBytes, maxBytes, share } = YOUNG_GENERATION;
  const youngBytes = Math.min(Math.max(share * heap_size_limit, minBytes), maxBytes);
  const estimate = Math.max(heap_size_limit - youngBytes, heap_size_limit / 4);
  return Math.min(estimate, givenMiB * 1024 * 1024 || Infinity);
}

/** The heap raises the alarm at this size, whatever the watermark is. */
export const heapAlarmBytes = (): number => Math.round(HEAP_SHARE * oldGenerationLimitBytes());

/**
 * Counts the heap and the buffers of the whole process. RSS would not do: it includes LevelDB's memory-mapped tables,
 * which the system can drop at any time.
 */
export function memoryInUse(): { heapBytes: number; bufferBytes: number } {
  const { used_heap_size: heapBytes, external_memory: bufferBytes } = getHeapStatistics();
  return { heapBytes, bufferBytes };
}

export function memoryGauge(watermark: Watermark): Gauge {
  let limitBytes = bytesOf(watermark);
  const heapLimitBytes = heapAlarmBytes();
  const measure = (): object | undefined => {
    const { heapBytes, bufferBytes } = memoryInUse();
    const isShort = heapBytes > heapLimitBytes || heapBytes + bufferBytes > limitBytes;
    return isShort ? { heapBytes, heapLimitBytes, bufferBytes, limitBytes } : undefined;
  };
  return {
    reason: LOW_ON_MEMORY,
    setLimit(bytes) {
      limitBytes = bytes;
    },
    async shortage() {
      // Operators set a limit of 0 to block publishers, and no collection would get below it.
      if (limitBytes === 0) return measure();
      if (!measure()) return undefined;
      // With publishers blocked little is allocated, so V8 might never collect, and the alarm never clear.
      await collectGarbage();
      return measure();
    },
  };
}

/** Uses the inspector, which unlike `global.gc` needs no flag. It opens no port. */
async function collectGarbage(): Promise<void> {
  if (!process.features.inspector) return;
  const session = new (await import('node:inspector/promises')).Session();
  session.connect();
  await session.post('HeapProfiler.collectGarbage');
  // Disconnecting from within the inspector's own callback would deadlock.
  setImmediate(() => session.disconnect());
}

export function diskGauge(folder: string, minFreeBytes: number): Gauge {
  let limitBytes = minFreeBytes;
  return {
    reason: LOW_ON_DISK,
    setLimit(bytes) {
      limitBytes = bytes;
    },
    async shortage() {
      const freeBytes = await freeBytesIn(folder);
      return freeBytes < limitBytes ? { freeBytes, limitBytes } : undefined;
    },
  };
}
