import { networkInterfaces } from 'node:os';
import { expect, onTestFinished, test } from 'vitest';
import * as leveret from '../../src/server/index.ts';
import { ENTRY_POINTS, runProgram } from '../support/process.ts';
import { clientFor, scratchFolder, stage } from '../support/stage.ts';

async function start(options: leveret.BrokerOptions = {}) {
  const broker = await leveret.startBroker({ port: 0, ...options });
  onTestFinished(broker.close);
  return broker;
}

test('the package exports what it promises, and no more', async () => {
  const broker = await start();
  expect(Object.keys(leveret)).toEqual(['startBroker']);
  expect(broker).toEqual({
    url: `amqp://guest:guest@127.0.0.1:${broker.port}`,
    port: broker.port,
    close: broker.close,
    publish: expect.any(Function),
    consume: expect.any(Function),
    streams: { fetch: expect.any(Function), commit: expect.any(Function), committed: expect.any(Function) },
    [Symbol.asyncDispose]: broker.close,
  });
});

test('brokers in one process share nothing', async () => {
  const [one, other] = await Promise.all([start(), start()]);
  await (await clientFor(one.url)).assertQueue('jobs');
  await expect((await clientFor(other.url)).checkQueue('jobs')).rejects.toThrow('404');
});

const hasIpv6 = Object.values(networkInterfaces()).some((addresses) =>
  addresses?.some(({ address }) => address === '::1'),
);

test.skipIf(!hasIpv6)('it listens on ::1 too, or only where it is told', async () => {
  const [both, onlyIpv6] = [await start(), await start({ host: '::1' })];

  await expect(clientFor(`amqp://[::1]:${both.port}`)).resolves.toBeDefined();
  expect(onlyIpv6.url).toBe(`amqp://guest:guest@[::1]:${onlyIpv6.port}`);
  await expect(clientFor(onlyIpv6.url)).resolves.toBeDefined();
});

test('a start that fails leaves the data folder free', async () => {
  const dataDir = scratchFolder();
  const { port } = await start();

  await expect(start({ port, dataDir })).rejects.toMatchObject({ code: 'EADDRINUSE' });

  await expect(start({ dataDir })).resolves.toBeDefined();
});

test.each([
  [{ datadir: 'x' }, "There is no option 'datadir'"],
  [{ port: '5672' }, "The option 'port' must be a whole number"],
  [{ vhosts: 'test' }, "The option 'vhosts' must be an array"],
])('the options %j are refused', async (options, message) => {
  await expect(leveret.startBroker(options as never)).rejects.toThrow(message);
});

test('the health check fails while the store cannot be written', async () => {
  const broker = await stage({ httpPort: 0 });
  const client = await broker.wire();
  const status = async (path: string, method = 'GET') => (await fetch(broker.httpUrl + path, { method })).status;
  expect([await status('/health'), await status('/health', 'POST'), await status('/api')]).toEqual([200, 405, 404]);

  broker.engine.writeError = new Error('No space left on device');
  await client.call(1, 'queue.declare', { queue: 'first' });
  client.send(1, 'queue.declare', { queue: 'jobs', durable: true });

  await expect.poll(() => status('/health'), { interval: 1 }).toBe(503);
});

test('after close nothing keeps the process alive, and nothing was printed', async () => {
  const program = `
    const { startBroker } = await import(${ENTRY_POINTS.server});
    const { connect } = await import(${JSON.stringify(import.meta.resolve('amqplib'))});
    const broker = await startBroker({ port: 0, httpPort: 0, dataDir: ${JSON.stringify(scratchFolder())} });
    const client = await connect(broker.url + '?heartbeat=60');
    const channel = await client.createConfirmChannel();
    await channel.assertQueue('jobs', { expires: 3_600_000, messageTtl: 3_600_000 });
    for (const body of ['unacked', 'ready']) channel.sendToQueue('jobs', Buffer.from(body));
    await channel.get('jobs');
    await fetch(broker.httpUrl + '/health');
    await Promise.all([broker.close(), broker.close()]);`;

  expect(await runProgram(program).ended).toEqual({ code: 0, lines: [], stderr: '' });
});
