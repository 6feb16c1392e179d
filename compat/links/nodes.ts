// The brokers that links run between. Each is a process on loopback, and keeps its ports and its data through a kill.

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type ConfirmChannel, connect } from 'amqplib';
import { CLI } from '../built-command.ts';
import { freeNonEphemeralPort } from '../cluster/ports.ts';
import { Program } from '../program.ts';
import { onExit, startRabbitMQ } from '../rabbitmq.ts';

const LIFETIME_MS = 4 * 3_600_000;
const PLUGINS = [
  'rabbitmq_management',
  'rabbitmq_shovel',
  'rabbitmq_shovel_management',
  'rabbitmq_federation',
  'rabbitmq_federation_management',
];

export type Client = ConfirmChannel & { disconnect(): Promise<void> };

interface Process {
  killAndRestart(): Promise<void>;
  stop(): Promise<void>;
}

export class Node {
  private constructor(
    readonly product: 'Leveret' | 'RabbitMQ',
    readonly port: number,
    readonly httpUrl: string,
    readonly process: Process,
  ) {}

  static async rabbitmq(): Promise<Node> {
    const rabbitmq = await startRabbitMQ({ plugins: PLUGINS });
    const process = { killAndRestart: () => rabbitmq.restart('SIGKILL'), stop: rabbitmq.stop };
    return new Node('RabbitMQ', Number(new URL(rabbitmq.url).port), rabbitmq.managementUrl, process);
  }

  static async leveret(): Promise<Node> {
    const [port, httpPort] = [await freeNonEphemeralPort(), await freeNonEphemeralPort()];
    const folder = mkdtempSync(join(tmpdir(), 'leveret-links-'));
    const flags = ['--host', '127.0.0.1', '--port', `${port}`, '--http-port', `${httpPort}`];
    const env = {
      LEVERET_RUN_DIR: folder,
      LEVERET_DATA_DIR: join(folder, 'data'),
      RABBITMQ_NODENAME: `leveret${port}@localhost`,
    };
    let program: Program;
    const start = async () => {
      program = new Program([process.execPath, CLI, 'start', ...flags], {
        env,
        limitMs: LIFETIME_MS,
      });
      await program.waitForOutput(/Leveret is ready/);
    };
    const kill = async () => {
      const { transcript } = await program.stop('SIGKILL');
      if (transcript.includes('Internal error')) throw new Error(`Leveret has logged a bug:\n${transcript}`);
    };
    const removeFolder = () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    const forgetExit = onExit(() => {
      void program.stop('SIGKILL');
      removeFolder();
    });
    await start();
    return new Node('Leveret', port, `http://127.0.0.1:${httpPort}`, {
      killAndRestart: () => kill().then(start),
      stop: () => kill().finally(removeFolder).finally(forgetExit),
    });
  }

  /** `port` may be that of a proxy. */
  uri(vhost: string, port = this.port): string {
    return `amqp://guest:guest@127.0.0.1:${port}/${encodeURIComponent(vhost)}`;
  }

  async request(method: string, path: string, body?: object) {
    const headers = { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' };
    const response = await fetch(`${this.httpUrl}/api${path}`, { method, headers, body: JSON.stringify(body) });
    return { status: response.status, json: JSON.parse((await response.text()) || 'null') };
  }

  /** Rejects unless it succeeds. */
  async api(method: string, path: string, body?: object) {
    const { status, json } = await this.request(method, path, body);
    if (status >= 300) throw new Error(`${this.product} answered ${method} ${path} with ${status}: ${json?.reason}`);
    return json;
  }

  async client(vhost: string): Promise<Client> {
    const connection = await connect(this.uri(vhost), { noDelay: true });
    connection.on('error', () => {});
    const channel = await connection.createConfirmChannel();
    return Object.assign(
      channel.on('error', () => {}),
      { disconnect: () => connection.close().catch(() => {}) },
    );
  }
}

export interface Nodes {
  readonly leveret: Node;
  readonly rabbitmq: Node;
}
