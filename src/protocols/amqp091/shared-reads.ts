import { Socket, type SocketConstructorOpts } from 'node:net';
import { setImmediate } from '../../runtime/real-time.ts';

/** The most that is read from one socket before the others have their turn. */
const TURN_BYTES = 256 * 1024;

type WithHandle = Socket & { _handle: { useUserBuffer?: unknown } | null };

/**
 * Makes a server's sockets all read into one buffer, so a chunk is valid only during its `data` event. Otherwise Node
 * allocates for every read, and reads one busy socket up to 32 times in a row. This uses Node's private `_handle`,
 * because a server has no public way to set `onread`.
 */
export class SharedReads {
  private readonly buffer = Buffer.allocUnsafeSlow(TURN_BYTES);

  /** Returns the socket to use in place of one that was accepted paused. */
  adopt(accepted: Socket): Socket {
    // Node offers `onread` only to a socket that is being made, so the handle moves to a new one.
    const handle = (accepted as WithHandle)._handle;
    if (typeof handle?.useUserBuffer !== 'function') return accepted.resume();
    (accepted as WithHandle)._handle = null;
    accepted.destroy();

    const { buffer } = this;
    const callback = (length: number): boolean => {
      socket.emit('data', buffer.subarray(0, length));
      if (length < buffer.length) return true;
      setImmediate(() => socket.isPaused() || socket.destroyed || socket.resume());
      return false;
    };
    const socket = new Socket({ handle, onread: { buffer, callback } } as SocketConstructorOpts);
    return socket;
  }
}
