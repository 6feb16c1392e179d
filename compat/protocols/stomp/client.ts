// A plain STOMP client for tests, on any stream.
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import { frameOf, type Headers, type WireFrame, WireReader } from './wire.ts';

const WAIT_MS = 10_000;

export class StompClient {
  readonly reader = new WireReader();
  /** The frames that have arrived and that nothing has taken. */
  readonly frames: WireFrame[] = [];
  readonly closed: Promise<unknown>;
  private onChange = (): void => {};

  constructor(readonly socket: Duplex) {
    socket.on('error', () => {});
    socket.on('data', (chunk) => {
      this.frames.push(...this.reader.push(chunk));
      this.onChange();
    });
    this.closed = new Promise((resolve) => socket.once('close', resolve)).then(() => this.onChange());
  }

  static dial(port: number): StompClient {
    return new StompClient(connect({ host: '127.0.0.1', port, noDelay: true }));
  }

  /** Rejects with the ERROR frame's text, as `call` does. */
  async connect(headers: Headers = {}): Promise<this> {
    this.write('CONNECT', { 'accept-version': '1.2', ...headers });
    await this.next('CONNECTED');
    return this;
  }

  write(command: string, headers: Headers = {}, body: string | Buffer = ''): void {
    this.socket.write(frameOf(command, headers, body));
  }

  /** Sends a frame, and waits for its receipt. */
  async call(command: string, headers: Headers = {}, body: string | Buffer = ''): Promise<void> {
    this.write(command, { ...headers, receipt: 'r' }, body);
    await this.next('RECEIPT');
  }

  /** Takes the first frame with this command. An ERROR before it, or a close, rejects. */
  async next(command = 'MESSAGE'): Promise<WireFrame> {
    for (;;) {
      const index = this.frames.findIndex((frame) => frame.command === command || frame.command === 'ERROR');
      const [frame] = index < 0 ? [] : this.frames.splice(index, 1);
      if (frame?.command === command) return frame;
      if (frame) throw new Error(`${frame.headers.message}: ${frame.body}`);
      if (this.socket.destroyed) throw new Error('closed');
      await new Promise<void>((resolve, reject) => {
        const timeout = setTimeout(() => reject(new Error(`no ${command} frame came`)), WAIT_MS);
        this.onChange = () => resolve(clearTimeout(timeout));
      });
    }
  }

  async nextText(): Promise<string> {
    return (await this.next()).body.toString();
  }
}
