import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

const given = new Set<number>();

/** Returns a port below the ephemeral range, so that no outgoing connection takes it while its server is down. */
export async function freeNonEphemeralPort(): Promise<number> {
  for (;;) {
    const port = randomInt(26_000, 32_000);
    const probe = createServer().listen(port, '127.0.0.1');
    const isFree = await once(probe, 'listening').catch(() => false);
    if (isFree) await once(probe.close(), 'close');
    if (!isFree || given.has(port)) continue;
    given.add(port);
    return port;
  }
}
