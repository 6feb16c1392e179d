// One user at a time for a data folder. Between processes that is LevelDB's lock on its file `LOCK`. POSIX drops that
// lock when the process closes any descriptor of the file, so a second user within the process must not get that far.
// A program that copies its own broker's folder drops the lock that way, so on Linux a socket's name is held as well.
import { once } from 'node:events';
import { fstatSync } from 'node:fs';
import { type FileHandle, link, mkdtemp, open, readdir, realpath, rm, symlink } from 'node:fs/promises';
import { createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { Level } from 'level';
import { setTimeout } from '../../../runtime/real-time.ts';
import { errorCode, StartupError } from '../../../runtime/startup-error.ts';
import { DATABASE_FOLDER, namesIn } from './files.ts';

export type Release = () => Promise<void>;

const CLAIM_ATTEMPTS = 5;
const MAX_CLAIM_PAUSE_MS = 40;

const claimedByThisModule = new Set<string>();

export function locked(dataDir: string, cause?: unknown): StartupError {
  const message = `The data folder ${dataDir} is in use by another broker. Stop that one, or choose another folder.`;
  return new StartupError('LEVERET_DATA_LOCKED', message, cause);
}

export const isLockError = (error: unknown): boolean => errorCode(Object(error).cause) === 'LEVEL_LOCKED';

/**
 * Locks the folder against this process's other threads and copies of this module, and on Linux against all processes.
 */
export async function claimInProcess(dataDir: string): Promise<Release> {
  const path = await realpath(dataDir);
  if (claimedByThisModule.has(path)) throw locked(dataDir);
  claimedByThisModule.add(path);
  let handle: FileHandle | undefined;
  let socket: Server | undefined;
  const release = async (): Promise<void> => {
    socket?.close();
    await Promise.resolve(handle?.close()).finally(() => claimedByThisModule.delete(path));
  };
  try {
    // A lock on Windows belongs to its handle, and so holds against other threads.
    if (process.platform !== 'win32') handle = await openAlone(dataDir);
    if (handle && process.platform === 'linux') socket = await holdSocketName(dataDir, handle);
    return release;
  } catch (error) {
    await release();
    throw error;
  }
}

/** An abstract socket has no file, and its name is free again as soon as its process ends. */
async function holdSocketName(dataDir: string, folder: FileHandle): Promise<Server> {
  const server = createServer((socket) => socket.destroy()).unref();
  server.listen({ path: `\0leveret-${identityOf(folder.fd)}`, exclusive: true });
  await once(server, 'listening').catch((error) => {
    // Where a sandbox forbids such sockets, LevelDB's lock still holds.
    if (errorCode(error) === 'EADDRINUSE') throw locked(dataDir, error);
  });
  return server.on('error', () => {});
}

/** Threads share their descriptors, so an open descriptor of the folder is a claim that all of them can see. */
async function openAlone(dataDir: string): Promise<FileHandle> {
  for (let attempt = 0; attempt < CLAIM_ATTEMPTS; attempt++) {
    const handle = await open(dataDir, 'r');
    const own = identityOf(handle.fd);
    const descriptors = (await readdir('/dev/fd').catch(() => [])).map(Number);
    if (!descriptors.some((fd) => fd !== handle.fd && identityOf(fd) === own)) return handle;
    // The other descriptor may be short-lived, or belong to a thread that has seen ours and backs off too.
    await handle.close();
    await new Promise((resolve) => setTimeout(() => resolve(undefined), Math.random() * MAX_CLAIM_PAUSE_MS));
  }
  throw locked(dataDir);
}

function identityOf(fd: number): string | undefined {
  try {
    const { dev, ino } = fstatSync(fd, { bigint: true });
    return `${dev}:${ino}`;
  } catch {
    return undefined;
  }
}

/**
 * Takes the database's lock without opening the database, through an empty one in `scratch` that shares its `LOCK`.
 * The caller must have claimed the folder, and must not have the database open.
 */
export async function holdLock(dataDir: string, scratch: string, createIfMissing = true): Promise<Release> {
  const [lock, alias] = [join(await realpath(dataDir), DATABASE_FOLDER, 'LOCK'), join(scratch, 'LOCK')];
  await symlink(lock, alias).catch(() => link(lock, alias));
  const db = new Level(scratch, { createIfMissing });
  await db.open().catch((error) => {
    throw isLockError(error) ? locked(dataDir, error) : error;
  });
  return () => db.close();
}

/** Throws if another process has the database open. Its files are then changing, and would look damaged. */
export async function checkNotLocked(dataDir: string): Promise<void> {
  if (!(await namesIn(join(dataDir, DATABASE_FOLDER))).includes('LOCK')) return;
  const scratch = await mkdtemp(join(dataDir, '.lock-')).catch(() => undefined);
  if (!scratch) return;
  try {
    // LevelDB takes the lock, finds no database in `scratch`, and gives the lock back.
    await holdLock(dataDir, scratch, false);
  } catch (error) {
    // If the lock cannot be tried this way, opening the database tries it.
    if (errorCode(error) === 'LEVERET_DATA_LOCKED') throw error;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
