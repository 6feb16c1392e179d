import { setFlagsFromString } from 'node:v8';

const FLAGS = [
  // Freed by another thread, dead message buffers go on counting, and set off full collections several times a second.
  '--no-concurrent-array-buffer-sweeping',
  // One backlog would convince V8 that messages live long, and it would make all later ones in the old generation.
  '--no-allocation-site-pretenuring',
  // A message's way is many small functions. Compiled as one, they make few calls and few of their objects.
  '--max-inlined-bytecode-size=2000',
  '--max-inlined-bytecode-size-cumulative=10000',
  '--max-inlined-bytecode-size-absolute=40000',
];

/** Only for a process that is ours. An embedded broker leaves its host's settings alone. */
export function tuneV8(): void {
  for (const flag of FLAGS) setFlagsFromString(flag);
}
