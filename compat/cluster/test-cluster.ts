// Runs nodes as processes of the built command, on a PostgreSQL primary with a synchronous standby.

import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { CLI } from '../built-command.ts';
import { onExit } from '../rabbitmq.ts';
import { PartitionProxy } from './partition-proxy.ts';
import { freeNonEphemeralPort } from './ports.ts';
import { Postgres } from './postgres.ts';
import { until } from './until.ts';

export class NodeProcess {
  /** The bugs that the node has logged, and any unexpected exit. */
  readonly faults: string[] = [];
  private child: ChildProcess | undefined;

  constructor(
    readonly name: string,
    private readonly ports: number[],
    private readonly store: string,
    /** One proxy for each database server, or none if the node connects directly. */
    readonly proxies: PartitionProxy[],
    private readonly runDir: string,
  ) {}

  get pid(): number {
    return this.child?.pid as number;
  }

  urlOf(vhost: string): string {
    return `amqp://guest:guest@127.0.0.1:${this.ports[0]}/${encodeURIComponent(vhost)}`;
  }

  async api<Json>(method: string, path: string): Promise<Json> {
    const headers = { authorization: `Basic ${btoa('guest:guest')}` };
    const response = await fetch(`http://127.0.0.1:${this.ports[1]}/api${path}`, { method, headers });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} on ${this.name}: ${response.status} ${text}`);
    return JSON.parse(text || 'null');
  }

  start(): Promise<void> {
    const [port, httpPort, clusterPort] = this.ports;
    const flags = {
      host: '127.0.0.1',
      port,
      'http-port': httpPort,
      advertise: `127.0.0.1:${clusterPort}`,
      store: this.store,
    };
    const child = spawn(
      process.execPath,
      [CLI, 'start', ...Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`)],
      {
        stdio: ['ignore', 'pipe', 'inherit'],
        env: { ...process.env, RABBITMQ_NODENAME: this.name, LEVERET_RUN_DIR: this.runDir },
      },
    );
    this.child = child;
    return new Promise((resolve, reject) => {
      child.on('exit', (code) => {
        if (code) this.faults.push(`${this.name} ended with ${code}`);
        reject(new Error(`${this.name} ended while it started`));
      });
      createInterface(child.stdout).on('line', (line) => {
        if (process.env.SHOW_LOGS) console.log(line);
        if (line.includes('"Leveret is ready')) resolve();
        if (line.includes('Internal error')) this.faults.push(line);
      });
    });
  }

  signal(signal: NodeJS.Signals): void {
    this.child?.kill(signal);
  }

  async end(signal: 'SIGTERM' | 'SIGKILL'): Promise<void> {
    if (this.child?.kill(signal)) await once(this.child, 'exit');
  }
}

export class TestCluster {
  readonly nodes: NodeProcess[] = [];
  private readonly runDir = mkdtempSync(join(tmpdir(), 'leveret-cluster-'));
  private readonly cancelExitHook = onExit(() => this.discard());

  private constructor(
    public primary: Postgres,
    private standby: Postgres,
  ) {}

  /** The nodes start at the same moment, on an empty database. */
  static async start(count: number, { withProxies }: { withProxies: boolean }): Promise<TestCluster> {
    const primary = await Postgres.start();
    const cluster = new TestCluster(primary, await primary.addStandby());
    for (let number = 1; number <= count; number++) await cluster.addNode(`node${number}@here`, withProxies);
    await Promise.all(cluster.nodes.map((node) => node.start()));
    return cluster;
  }

  async ownerOf(vhost: string): Promise<NodeProcess> {
    let owner: NodeProcess | undefined;
    await until(`every node runs, and one has ${vhost}`, async () => {
      type Listed = { name: string; running: boolean; vhosts: string[] };
      const listed = (await this.nodes[0]?.api<Listed[]>('GET', '/nodes').catch(() => [])) ?? [];
      owner = this.nodes.find(({ name }) => name === listed.find(({ vhosts }) => vhosts.includes(vhost))?.name);
      return owner && listed.filter(({ running }) => running).length === this.nodes.length;
    });
    return owner as NodeProcess;
  }

  /** Commits wait until the new primary has a standby, which is started on the old primary's port. */
  async failOver(): Promise<void> {
    const { port } = this.primary;
    await this.primary.kill();
    this.primary = this.standby;
    await this.primary.promote();
    this.standby = await this.primary.addStandby(port);
  }

  async stop(): Promise<void> {
    await Promise.all(this.nodes.map((node) => node.end('SIGKILL')));
    await Promise.all([this.primary.stop(), this.standby.stop()]);
    this.discard();
    this.cancelExitHook();
  }

  private async addNode(name: string, withProxies: boolean): Promise<void> {
    const servers = [this.primary, this.standby];
    const proxies = withProxies ? await Promise.all(servers.map(({ port }) => PartitionProxy.to(port))) : [];
    const hosts = (withProxies ? proxies : servers).map(({ port }) => `127.0.0.1:${port}`);
    const ports = [await freeNonEphemeralPort(), await freeNonEphemeralPort(), await freeNonEphemeralPort()];
    const store = `postgres://leveret@${hosts}/postgres?application_name=${name}`;
    this.nodes.push(new NodeProcess(name, ports, store, proxies, this.runDir));
  }

  private discard(): void {
    for (const node of this.nodes) {
      node.signal('SIGKILL');
      for (const proxy of node.proxies) proxy.close();
    }
    rmSync(this.runDir, { recursive: true, force: true, maxRetries: 5 });
  }
}
