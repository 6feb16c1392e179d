import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { SharedReads } from '../../../src/protocols/shared/shared-reads.ts';

// This relies on a private part of Node. If a new version removes it, the broker still works, but is slower.
test('the sockets of a server read into one buffer', async () => {
  const reads = new SharedReads();
  const buffers: ArrayBufferLike[] = [];
  const server = createServer({ pauseOnConnect: true }, (accepted) => {
    const socket = reads.adopt(accepted, () => false);
    socket.on('data', (chunk) => buffers.push(chunk.buffer) && socket.end());
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');

  for (const text of ['one', 'two']) {
    await once(
      connect((server.address() as AddressInfo).port, '127.0.0.1')
        .end(text)
        .resume(),
      'close',
    );
  }

  expect(buffers).toHaveLength(2);
  expect(buffers[0]).toBe(buffers[1]);
});
