// The process's memory, under the nearest of RabbitMQ's names.
import { getHeapSpaceStatistics } from 'node:v8';
import { sum } from './statistics.ts';

function measure() {
  const { rss, heapTotal, heapUsed, external, arrayBuffers } = process.memoryUsage();
  const codeSpaces = getHeapSpaceStatistics().filter(({ space_name }) => space_name.startsWith('code_'));
  const code = sum(codeSpaces, ({ space_used_size }) => space_used_size);
  const otherExternal = Math.max(0, external - arrayBuffers);
  const allocated = heapTotal + arrayBuffers + otherExternal;
  const parts = {
    binary: arrayBuffers,
    code,
    other_proc: heapUsed - code,
    other_system: otherExternal,
    allocated_unused: heapTotal - heapUsed,
    reserved_unallocated: Math.max(0, rss - allocated),
  };
  return { parts, total: { rss, allocated } };
}

export function memoryView(): object {
  const { parts, total } = measure();
  return { ...parts, strategy: 'rss', total };
}

/** In whole percent. */
export function relativeMemoryView(): object {
  const { parts, total } = measure();
  const whole = Math.max(total.rss, total.allocated);
  const shares = Object.entries(parts).map(([name, bytes]) => [name, Math.round((100 * bytes) / whole)]);
  return { ...Object.fromEntries(shares), total: 100 };
}
