import { fork } from 'node:child_process';
import { once } from 'node:events';

export interface Target {
  readonly pid: number;
  /** Empty while the broker starts. */
  readonly url: string;
  /** Without an event loop to measure, as in RabbitMQ, a stall is the time that a round trip takes. */
  readonly hasEventLoop: boolean;
}

export interface Readings {
  /** Anonymous memory. */
  peakMiB: number;
  /** The most CPU time that the event loop used during one round trip of a quiet connection. */
  stallMs: number;
  cpuMs: number;
  writtenMiB: number;
}

/** Follows one broker at a time, through its restarts. */
export class Probe {
  private readonly child = fork(new URL('process.ts', import.meta.url));
  private following: NodeJS.Timeout | undefined;

  follow(targetOf: () => Target): void {
    let sent = '';
    const update = (): void => {
      const target = targetOf();
      if (JSON.stringify(target) !== sent) this.child.send(target);
      sent = JSON.stringify(target);
    };
    clearInterval(this.following);
    this.following = setInterval(update, 10);
    update();
  }

  /** Returns what was measured since the last call. */
  async read(): Promise<Readings> {
    this.child.send('read');
    return (await once(this.child, 'message'))[0];
  }

  close(): void {
    clearInterval(this.following);
    this.child.disconnect();
  }
}
