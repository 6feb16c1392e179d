import type { Duplex } from 'node:stream';

/**
 * Makes a socket silent in both directions, and returns the function that undoes it. The connection is not told, so it
 * behaves as on a dead network: its output piles up, and it gives up after two missed heartbeats. The calls that the
 * client would notice are replaced on this one socket, which keeps every check for it out of the connection's code.
 */
export function freezeSocket(socket: Duplex): () => void {
  const { pause, resume, end, destroy } = socket;
  const asked = { pause: socket.isPaused(), end: false, destroy: false };
  const noting = (call: Partial<typeof asked>) => (): Duplex => {
    Object.assign(asked, call);
    return socket;
  };
  socket.pause().cork();
  Object.assign(socket, {
    pause: noting({ pause: true }),
    resume: noting({ pause: false }),
    end: noting({ end: true }),
    destroy: noting({ destroy: true }),
  });
  return () => {
    Object.assign(socket, { pause, resume, end, destroy });
    if (asked.destroy) return void socket.destroy();
    socket.uncork();
    if (!asked.pause) socket.resume();
    if (asked.end) socket.end();
  };
}
