import { once } from 'node:events';
import { type AddressInfo, createServer, type ListenOptions, Server } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { stage } from '../../support/stage.ts';

async function otherProgram() {
  const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { server, port: (server.address() as AddressInfo).port };
}

/** On macOS and Windows, a bind succeeds beside a program that has the port on all addresses. */
function letEveryBindSucceed(): void {
  const { listen } = Server.prototype;
  const spy = vi.spyOn(Server.prototype, 'listen').mockImplementation(function (this: Server, options: ListenOptions) {
    return listen.call(this, { ...options, port: 0 });
  });
  onTestFinished(() => spy.mockRestore());
}

test.each([
  ['darwin', 'port', 'AMQP'],
  ['win32', 'port', 'AMQP'],
  ['darwin', 'httpPort', 'HTTP'],
] as const)('on %s, a %s that another program answers on is taken', async (platform, option, protocol) => {
  const { port } = await otherProgram();
  letEveryBindSucceed();

  await expect(stage({ platform, [option]: port })).rejects.toMatchObject({
    code: 'EADDRINUSE',
    message: expect.stringContaining(`The ${protocol} port ${port} is in use`),
  });
});

test('on darwin, a port that nothing answers on is free', async () => {
  const { server, port } = await otherProgram();
  await once(server.close(), 'close');

  const broker = await stage({ platform: 'darwin', port });

  expect(new URL(broker.url).port).toBe(String(port));
  await expect(broker.client()).resolves.toBeDefined();
});
