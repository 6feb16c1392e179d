// A client of any protocol in a recorded scenario: its calls add steps to the script, and it reports what arrives.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { DEFAULT_VERSION_NAME } from '../../src/core/version/versions.ts';
import type { Actor, ActorSetting } from '../scenarios/harness/scenario.ts';

export abstract class SocketActor implements Actor {
  readonly isRaw = true;
  isConnected = false;
  private socket: Socket | undefined;
  private lines: string[] = [];

  constructor(
    protected readonly setting: ActorSetting,
    private readonly protocol: 'amqp' | 'mqtt' | 'stomp',
  ) {}

  /** Parses what has arrived, and calls `observe` for each whole frame. */
  protected abstract onData(chunk: Buffer): void;

  /** Adds a step that writes these bytes, after dialling if need be. They are made when the step is played. */
  write(label: string, bytes: () => Uint8Array | string): this {
    return this.step(label, async () => (await this.ensureSocket()).write(bytes()));
  }

  /** Adds a step that closes the socket without a word. A later write dials again. */
  leave(): this {
    return this.step('hangs up', () => this.hangUp());
  }

  /** Says what the last step shows on Leveret, where that is not what RabbitMQ shows, and why. */
  onLeveret(reason: string, ...observed: string[]): this {
    Object.assign(this.setting.script.at(-1) ?? {}, { differences: { [DEFAULT_VERSION_NAME]: { reason, observed } } });
    return this;
  }

  async catchUp(): Promise<void> {}

  read(): number {
    return this.lines.length;
  }

  report(): string[] {
    return this.lines.splice(0);
  }

  hangUp(): void {
    this.isConnected = false;
    this.socket?.removeAllListeners('close').destroy();
    this.socket = undefined;
  }

  protected step(label: string, act: () => unknown): this {
    this.setting.script.push({ label: `${this.setting.name} ${label}`, act: async () => void (await act()) });
    return this;
  }

  /** The recording's vhost and generated queue names are replaced, so that the line is the same on every run. */
  protected observe(line: string): void {
    this.lines.push(`${this.setting.name} ${this.setting.normaliser.anonymous(line)}`);
  }

  private async ensureSocket(): Promise<Socket> {
    if (this.socket) return this.socket;
    const { url, ports } = this.setting;
    const port = this.protocol === 'amqp' ? Number(url.port) : ports[this.protocol];
    const socket = connect({ host: url.hostname, port: port as number, noDelay: true });
    this.socket = socket.on('data', (chunk) => this.onData(chunk)).on('error', () => {});
    socket.on('close', () => {
      this.isConnected = false;
      this.observe('closed');
    });
    await once(socket, 'connect');
    this.isConnected = true;
    return socket;
  }
}
