// A running broker leaves a file that only its owner can read. Whoever can read it may manage that broker.
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { errorCode } from '../../runtime/startup-error.ts';
import type { Environment } from '../../server/config/conf-file.ts';

export interface NodeFile {
  readonly node: string;
  /** The URL of the HTTP port. */
  readonly url: string;
  /** Lets an amqp:// URL select this broker. */
  readonly amqpPorts: number[];
  readonly token: string;
  /** The certificate that the HTTPS port must present. */
  readonly certificate: string | undefined;
  readonly pid: number;
}

export function runDirOf(env: Environment): string {
  return env.LEVERET_RUN_DIR || join(env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'leveret');
}

export async function writeNodeFile(fields: Omit<NodeFile, 'pid'>, env: Environment): Promise<void> {
  const path = pathOf(process.pid, env);
  await mkdir(runDirOf(env), { recursive: true, mode: 0o700 });
  // An existing file would keep its old permissions.
  await rm(`${path}.new`, { force: true });
  await writeFile(`${path}.new`, JSON.stringify({ ...fields, pid: process.pid }), { mode: 0o600, flag: 'wx' });
  await rename(`${path}.new`, path);
  // Reading removes the files of brokers that were killed.
  void readNodeFiles(env);
}

/** Ignores failure, because a token is useless once its broker has stopped. */
export async function removeNodeFile(pid: number, env: Environment): Promise<void> {
  await rm(pathOf(pid, env), { force: true }).catch(() => {});
}

function pathOf(pid: number, env: Environment): string {
  return join(runDirOf(env), `${pid}.json`);
}

/** Returns the files of running brokers, and removes the files of dead ones. */
export async function readNodeFiles(env: Environment): Promise<NodeFile[]> {
  const names = await readdir(runDirOf(env)).catch(() => []);
  const read = async (name: string): Promise<NodeFile[]> => {
    const path = join(runDirOf(env), name);
    if (isRunning(Number.parseInt(name, 10))) return [JSON.parse(await readFile(path, 'utf8'))];
    await rm(path, { force: true });
    return [];
  };
  const files = await Promise.all(
    names.filter((name) => /^[1-9]\d*\.json$/.test(name)).map((name) => read(name).catch(() => [])),
  );
  return files.flat();
}

/** A process that no parent has collected yet, as is common in a container, has ended too. */
export async function hasEnded(pid: number): Promise<boolean> {
  if (!isRunning(pid)) return true;
  const status = await readFile(`/proc/${pid}/status`, 'utf8').catch(() => '');
  return /^State:\s+Z/m.test(status);
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === 'EPERM';
  }
}
