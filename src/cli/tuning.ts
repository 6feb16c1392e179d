import { constants, type PerformanceEntry, PerformanceObserver } from 'node:perf_hooks';
import { getHeapStatistics, setFlagsFromString } from 'node:v8';

const HEAP_GROWTH_PERCENT = 70;

const FLAGS = [
  // V8's default is up to 300%, and a long fill would keep that much garbage.
  `--heap-growing-percent=${HEAP_GROWTH_PERCENT}`,
  // When another thread frees dead message buffers, V8 goes on counting them, and runs full collections several times a
  // second.
  '--no-concurrent-array-buffer-sweeping',
  // One backlog would convince V8 that messages are long-lived, and it would allocate all later ones in the old
  // generation.
  '--no-allocation-site-pretenuring',
  // A message passes through many small functions, and inlining them saves calls and allocations. With larger budgets,
  // the compiler itself takes 20 MiB and more.
  '--max-inlined-bytecode-size=1000',
  '--max-inlined-bytecode-size-cumulative=4000',
  '--max-inlined-bytecode-size-absolute=16000',
];

/** Full collections that are closer together than this are caused by buffers, and not by the heap. */
const THRASHING_MS = 60;
/** More than the amount of new buffers that triggers a young collection, which is the cheap way to free them. */
const HEADROOM_BYTES = 64 * 1024 * 1024;

type Collection = PerformanceEntry & { readonly detail: { readonly kind: number } };

/** Only the command calls this. An embedded broker leaves its host's settings alone. */
export function tuneV8(): void {
  for (const flag of FLAGS) setFlagsFromString(flag);
  growHeapWhenThrashing();
}

/**
 * V8 makes a full collection once the heap and the buffers have grown by a share of the heap. With a small heap that is
 * every few dozen large messages. Only then is the share raised, because a backlog would fill any headroom.
 */
function growHeapWhenThrashing(): void {
  let previousMs = Number.NEGATIVE_INFINITY;
  new PerformanceObserver((entries) => {
    for (const { detail, startTime } of entries.getEntries() as Collection[]) {
      if (detail.kind !== constants.NODE_PERFORMANCE_GC_MAJOR) continue;
      const isThrashing = startTime - previousMs < THRASHING_MS;
      const percent = isThrashing ? Math.round((100 * HEADROOM_BYTES) / getHeapStatistics().used_heap_size) : 0;
      setFlagsFromString(`--heap-growing-percent=${Math.max(percent, HEAP_GROWTH_PERCENT)}`);
      previousMs = startTime;
    }
  }).observe({ type: 'gc' });
}
