import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** Passes a browser's connections on to a broker, and can cut one between a request and its answer. */
export class CuttingProxy {
  private doomed: RegExp | undefined;

  /** The next request that matches reaches the broker, and its connection is then cut. */
  cutAnswerTo(request: RegExp): void {
    this.doomed = request;
  }

  /** Returns the URL to use in place of the broker's. */
  async listenFor(brokerUrl: string): Promise<string> {
    const server = createServer((browser) => {
      const broker = connect(Number(new URL(brokerUrl).port), '127.0.0.1');
      let isCut = false;
      browser.on('data', (chunk) => {
        if (this.doomed?.test(chunk.toString())) [isCut, this.doomed] = [true, undefined];
        broker.write(chunk);
      });
      broker.on('data', (chunk) => (isCut ? browser.destroy() : browser.write(chunk)));
      browser.on('error', () => {}).on('close', () => broker.destroy());
      broker.on('error', () => {}).on('close', () => browser.destroy());
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }
}
