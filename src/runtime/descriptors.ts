import { readdir, readFile } from 'node:fs/promises';

/** A figure is undefined where the system does not tell it. */
export interface Descriptors {
  readonly open: number | undefined;
  readonly limit: number | undefined;
}

const FOLDER = process.platform === 'linux' ? '/proc/self/fd' : '/dev/fd';

/** The limit is remembered, because a process that has reached it cannot open the file that states it. */
let lastLimit: number | undefined;

/** This process's file descriptors, which include its sockets. */
export async function descriptorsOfProcess(): Promise<Descriptors> {
  const limits = await readFile('/proc/self/limits', 'latin1').catch(() => '');
  const limit = Number(/^Max open files +(\d+)/m.exec(limits)?.[1]) || lastLimit;
  lastLimit = limit;
  const open = await readdir(FOLDER).then(
    // The listing includes the descriptor that it is read through.
    (names) => names.length - 1,
    (error) => (error.code === 'EMFILE' ? limit : undefined),
  );
  return { open, limit };
}
