import { printable } from '../ctl/output.ts';
import type { Configuration } from './configuration.ts';

/** The output of `leveret config`: each setting with its source, and then what they add up to. */
export function describeConfiguration({ entries, files, notes, options }: Configuration): string[] {
  const settings = entries.map(({ key, value, place, hasEffect }) => ({
    assignment: printable(`${key} = ${value}`),
    source: hasEffect ? place : `${place} (no effect)`,
  }));
  const width = Math.max(...settings.map(({ assignment }) => assignment.length));
  const lines = settings.map(({ assignment, source }) => `${assignment.padEnd(width)}  # ${source}`);
  const listeners = options.listeners.map(
    ({ protocol, tls, host = 'loopback', port }) => `${protocol}${tls ? '+tls' : ''} on ${host} port ${port}`,
  );
  return [
    ...(lines.length > 0 ? lines : ['# Nothing is set, so the defaults apply.']),
    '',
    `# Files: ${files.join(', ') || 'none'}`,
    `# Listeners: ${listeners.join(', ')}`,
    `# Data: ${options.cluster ? 'PostgreSQL' : (options.dataDir ?? 'memory')}`,
    ...notes.map((note) => `# Note: ${note}`),
  ];
}
