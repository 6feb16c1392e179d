// Runs a PostgreSQL server on a free loopback port, with its data in a temporary folder.
import { type ChildProcess, execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { onExit } from '../rabbitmq.ts';
import { freeNonEphemeralPort } from './ports.ts';
import { until } from './until.ts';

const DEBIAN_FOLDER = '/usr/lib/postgresql';
const SETTINGS = {
  listen_addresses: '127.0.0.1',
  unix_socket_directories: '',
  dynamic_shared_memory_type: 'mmap',
  max_connections: '200',
};

function programOf(name: string): string {
  const [newest] = existsSync(DEBIAN_FOLDER) ? readdirSync(DEBIAN_FOLDER).sort((a, b) => Number(b) - Number(a)) : [];
  const path = join(process.env.POSTGRES_BIN ?? join(DEBIAN_FOLDER, newest ?? '', 'bin'), name);
  if (existsSync(path)) return path;
  throw new Error("There is no PostgreSQL. Run 'apt-get install postgresql', or set POSTGRES_BIN to its bin folder.");
}

/** PostgreSQL refuses to run as root. */
function account(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const [uid, gid] = ['-u', '-g'].map((which) => Number(execFileSync('id', [which, 'nobody'])));
  return { uid, gid } as { uid: number; gid: number };
}

export class Postgres {
  private readonly folder = mkdtempSync(join(tmpdir(), 'leveret-postgres-'));
  private readonly spawning = { ...account(), cwd: this.folder };
  private readonly cancelExitHook = onExit(() => this.discard());
  private child: ChildProcess | undefined;

  private constructor(
    readonly port: number,
    private readonly settings: Record<string, string>,
  ) {
    const { uid, gid } = this.spawning;
    if (uid !== undefined) chownSync(this.folder, uid, gid as number);
  }

  static async start(settings: Record<string, string> = {}): Promise<Postgres> {
    const server = new Postgres(await freeNonEphemeralPort(), settings);
    await server.run('initdb', '--no-sync', '--no-locale', '-E', 'UTF8', '-A', 'trust', '-U', 'leveret');
    await server.spawn();
    return server;
  }

  get url(): string {
    return `postgres://leveret@127.0.0.1:${this.port}/postgres`;
  }

  async query<Row extends object>(text: string): Promise<Row[]> {
    const client = new pg.Client(this.url).on('error', () => {});
    try {
      await client.connect();
      return (await client.query<Row>(text)).rows;
    } finally {
      await client.end();
    }
  }

  /** Resolves once the new server is the synchronous standby. */
  async addStandby(port?: number): Promise<Postgres> {
    const standby = new Postgres(port ?? (await freeNonEphemeralPort()), this.settings);
    await this.query("ALTER SYSTEM SET synchronous_standby_names = '*'");
    await standby.run('pg_basebackup', '--no-sync', '-R', '-c', 'fast', '-d', this.url);
    await standby.spawn();
    await this.query('SELECT pg_reload_conf()');
    const inStep = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'";
    await until('the standby is in step', async () => (await this.query(inStep)).length > 0);
    return standby;
  }

  async promote(): Promise<void> {
    await this.query('SELECT pg_promote()');
  }

  async spawn(): Promise<void> {
    const settings = Object.entries({ ...SETTINGS, ...this.settings, port: this.port });
    const args = ['-D', 'data', ...settings.flatMap(([name, value]) => ['-c', `${name}=${value}`])];
    this.child = spawn(programOf('postgres'), args, { ...this.spawning, stdio: 'ignore' });
    await until('PostgreSQL answers', () => this.query('SELECT').catch(() => false));
  }

  /** Stops the server as a crash would, and keeps its data for `spawn`. */
  async crash(): Promise<void> {
    if (this.child?.kill('SIGQUIT')) await once(this.child, 'exit');
  }

  /** Sends SIGKILL to each of the server's processes. */
  async kill(): Promise<void> {
    const child = this.child as ChildProcess;
    const segment = readFileSync(join(this.folder, 'data/postmaster.pid'), 'utf8')
      .split('\n')[6]
      ?.trim()
      .split(/ +/)[1];
    child.kill('SIGSTOP');
    const helpers = readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8').trim().split(' ');
    for (const pid of helpers) process.kill(Number(pid), 'SIGKILL');
    child.kill('SIGKILL');
    await once(child, 'exit');
    // A killed server leaves its shared memory behind.
    await promisify(execFile)('ipcrm', ['-m', segment as string]);
    await this.stop();
  }

  async stop(): Promise<void> {
    await this.crash();
    this.discard();
    this.cancelExitHook();
  }

  private async run(program: string, ...args: string[]): Promise<void> {
    await promisify(execFile)(programOf(program), ['-D', 'data', ...args], { ...this.spawning, timeout: 60_000 });
  }

  private discard(): void {
    this.child?.kill('SIGQUIT');
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}
