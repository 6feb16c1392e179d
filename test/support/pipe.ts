import { Duplex } from 'node:stream';

/** One end of a connection within a process. As with TCP, a write waits while the other end is not reading. */
class PipeEnd extends Duplex {
  other = this as PipeEnd;
  private blockedWrite: (() => void) | undefined;

  constructor() {
    super({ allowHalfOpen: false });
  }

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    if (this.other.destroyed || this.other.push(chunk)) done();
    else this.blockedWrite = done;
  }

  override _read(): void {
    this.other.unblock();
  }

  override _final(done: () => void): void {
    this.other.push(null);
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.other.push(null);
    this.other.unblock();
    done(error);
  }

  private unblock(): void {
    const { blockedWrite } = this;
    this.blockedWrite = undefined;
    blockedWrite?.();
  }
}

export function pipe(): [Duplex, Duplex] {
  const [near, far] = [new PipeEnd(), new PipeEnd()];
  near.other = far;
  far.other = near;
  return [near, far];
}
