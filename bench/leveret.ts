// Runs the built command as a child process, with default settings and LevelDB in a temporary folder.

import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { CLI } from '../compat/built-command.ts';
import { portsInLog } from '../compat/protocols/ports.ts';
import { onExit } from '../compat/rabbitmq.ts';
import { RESERVE_FILE } from '../src/storage/engines/leveldb/disk-reserve.ts';

const TIMEOUT_MS = 120_000;
const ERROR_LEVEL = /"level":(50|"error")/;

export interface LeveretOptions {
  /** Where its data folder is made. */
  readonly parentDir?: string;
  /** A PostgreSQL URL, to store there. */
  readonly store?: string;
  readonly maxOpenFiles?: number;
  /** Further flags of `leveret start`. */
  readonly flags?: string[];
}

export class Leveret {
  url = '';
  httpUrl = '';
  /** By protocol. */
  ports: Record<string, number> = {};
  /** The messages of the lines that it has logged as errors. */
  readonly errors: string[] = [];
  /** When the running process was spawned, by `performance.now()`. */
  spawnedAtMs = 0;
  private child: ChildProcess | undefined;
  readonly dataDir: string;
  private readonly cancelExitHook = onExit(() => this.discard());

  private constructor(
    private readonly nodeArgs: string[],
    private readonly options: LeveretOptions,
  ) {
    this.dataDir = mkdtempSync(join(options.parentDir ?? tmpdir(), 'leveret-bench-'));
  }

  static async start(nodeArgs: string[] = [], options: LeveretOptions = {}): Promise<Leveret> {
    const leveret = new Leveret(nodeArgs, options);
    await leveret.spawn();
    return leveret;
  }

  get pid(): number {
    return this.child?.pid as number;
  }

  /** Without the store's reserve. */
  diskBytes(): number {
    // LevelDB may delete a file between the listing and the stat.
    return readdirSync(this.dataDir, { recursive: true, encoding: 'utf8' })
      .filter((name) => name !== RESERVE_FILE)
      .map((name) => statSync(join(this.dataDir, name), { throwIfNoEntry: false })?.size ?? 0)
      .reduce((sum, size) => sum + size, 0);
  }

  async restart(whileStopped?: () => unknown): Promise<void> {
    await this.shutDown();
    await whileStopped?.();
    await this.spawn();
  }

  async killAndRestart(): Promise<void> {
    if (this.child?.kill('SIGKILL')) await once(this.child, 'exit');
    await this.spawn();
  }

  /** Stops reading its standard output, or reads it again. */
  setLogBlocked(isBlocked: boolean): void {
    if (isBlocked) this.child?.stdout?.pause();
    else this.child?.stdout?.resume();
  }

  /** Shuts down gracefully, so that Node writes any CPU profile. */
  async stop(): Promise<void> {
    try {
      await this.shutDown();
    } finally {
      this.discard();
      this.cancelExitHook();
    }
  }

  private async spawn(): Promise<void> {
    const { store, maxOpenFiles } = this.options;
    const where = store ? ['--store', store, '--advertise', '127.0.0.1:0'] : ['--data-dir', this.dataDir];
    const flags = ['--host', '127.0.0.1', '--port', '0', '--http-port', '0', ...where, ...(this.options.flags ?? [])];
    const limiter = maxOpenFiles ? ['prlimit', `--nofile=${maxOpenFiles}`] : [];
    const [program, ...args] = [...limiter, process.execPath, ...this.nodeArgs, CLI, 'start', ...flags];
    this.url = '';
    this.spawnedAtMs = performance.now();
    const child = spawn(program as string, args, {
      stdio: ['ignore', 'pipe', 'inherit'],
      env: { ...process.env, LEVERET_RUN_DIR: this.dataDir },
    });
    this.child = child;
    const url = await new Promise<URL>((resolve, reject) => {
      setTimeout(() => reject(new Error(`Leveret did not start in ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS).unref();
      child.on('error', reject).on('exit', () => reject(new Error('Leveret stopped while starting')));
      createInterface(child.stdout).on('line', (line) => {
        if (line.includes('"Server startup complete')) this.ports = portsInLog(line);
        if (line.includes('"Leveret is ready')) {
          this.httpUrl = new URL(JSON.parse(line).health).origin;
          resolve(new URL(JSON.parse(line).url));
        }
        if (ERROR_LEVEL.test(line)) this.errors.push(JSON.parse(line).msg);
        // A line that is not JSON comes from a Node flag such as --trace-gc.
        if (!line.startsWith('{') || ERROR_LEVEL.test(line)) console.error(line);
      });
    });
    url.username = url.password = 'guest';
    this.url = url.href;
  }

  private async shutDown(): Promise<void> {
    const { child } = this;
    if (child?.kill('SIGTERM')) await once(child, 'exit', { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (child?.exitCode !== 0) throw new Error(`Leveret ended with ${child?.signalCode ?? child?.exitCode}`);
  }

  private discard(): void {
    this.child?.kill('SIGKILL');
    rmSync(this.dataDir, { recursive: true, force: true, maxRetries: 5 });
  }
}
