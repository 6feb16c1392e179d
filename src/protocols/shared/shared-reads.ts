import { Socket, type SocketConstructorOpts } from 'node:net';
import { setImmediate } from '../../runtime/real-time.ts';

/** The most that is read from one socket before the others have their turn. */
const TURN_BYTES = 128 * 1024;
/** The same, amid a large message, whose bytes cost far less time than those of many small ones. */
const LONG_TURN_BYTES = 512 * 1024;

type WithHandle = Socket & { _handle: { useUserBuffer?: unknown } | null };

/**
 * Makes a server's sockets all read into one buffer, so a chunk is valid only during its `data` event. Otherwise Node
 * allocates for every read, and reads one busy socket up to 32 times in a row. This uses Node's private `_handle`,
 * because a server has no public way to set `onread`.
 */
export class SharedReads {
  private readonly long = Buffer.allocUnsafeSlow(LONG_TURN_BYTES);
  private readonly short = this.long.subarray(0, TURN_BYTES);

  /** Returns the socket to use in place of one that was accepted paused. */
  adopt(accepted: Socket, isAmidLargeMessage: () => boolean): Socket {
    // Node offers `onread` only to a socket that is being made, so the handle moves to a new one.
    const handle = (accepted as WithHandle)._handle;
    if (typeof handle?.useUserBuffer !== 'function') return accepted.resume();
    (accepted as WithHandle)._handle = null;
    accepted.destroy();

    const nextBuffer = (): Buffer => (isAmidLargeMessage() ? this.long : this.short);
    const callback = (length: number, buffer: Buffer): boolean => {
      socket.emit('data', buffer.subarray(0, length));
      if (length < buffer.length) return true;
      setImmediate(() => socket.isPaused() || socket.destroyed || socket.resume());
      return false;
    };
    const socket = new Socket({ handle, onread: { buffer: nextBuffer, callback } } as SocketConstructorOpts);
    return socket;
  }
}
