import { Socket } from 'node:net';
import { fileURLToPath } from 'node:url';
import { onTestFinished, vi } from 'vitest';

export const IMAGE = {
  LEVERET_DEFAULTS_FILE: fileURLToPath(new URL('../../build/docker/defaults.conf', import.meta.url)),
};

/** Until the test ends, every socket says that its peer has this address. All of them stay on loopback. */
export function pretendPeersAreAt(address: string): void {
  // `remoteAddress` cannot be redefined, but it reads this method.
  const sockets = Socket.prototype as unknown as { _getpeername(): object };
  const spy = vi.spyOn(sockets, '_getpeername').mockReturnValue({ address, port: 50_000 });
  onTestFinished(() => spy.mockRestore());
}
