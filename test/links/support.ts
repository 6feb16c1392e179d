import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import type { LaunchOptions } from '../../src/server/launch.ts';
import { operatedStage } from '../support/operated.ts';

const PATIENCE = { timeout: 15_000, interval: 10 };

/** Links work on real sockets and in the background, so a test asks until it sees the result. */
export const eventually = <Value>(ask: () => Value) => expect.poll(ask, PATIENCE);

export const LOCAL = { 'src-uri': 'amqp://', 'src-queue': 'in', 'dest-uri': 'amqp://', 'dest-queue': 'out' };

/** A stage with shovels, which fails its test if it logs a bug. */
export async function linkStage(options: LaunchOptions = {}) {
  const broker = await operatedStage(options);
  onTestFinished(() => expect(broker.logs.filter(({ msg }) => msg === 'Internal error')).toEqual([]));
  const status = async (name = 's') => (await broker.api('GET', '/links')).find((link) => link.name === name);
  return Object.assign(broker, {
    status,
    putShovel: (value: object = {}, login?: string) =>
      broker.api('PUT', '/parameters/shovel/%2F/s', { value: { ...LOCAL, ...value } }, login),
    /** Resolves once the shovel's status has these fields. */
    reaches: (fields: object) => eventually(status).toMatchObject(fields),
    /** As `reaches`, and lets time pass meanwhile, so that what waits is tried again. */
    reachesInTime: (fields: object) =>
      eventually(() => broker.advance(1000).then(() => status())).toMatchObject(fields),
  });
}

/** A server on loopback that is no broker. */
export async function tcpServer(onSocket: (socket: Socket) => void) {
  const sockets: Socket[] = [];
  const server = createServer((socket) => {
    sockets.push(socket.on('error', () => {}));
    onSocket(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return { uri: `amqp://127.0.0.1:${(server.address() as AddressInfo).port}`, connections: () => sockets.length };
}
