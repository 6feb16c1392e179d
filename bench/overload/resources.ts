// Shapes in which the disk, the log or the descriptors run out, or a client without a login sends a lot.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import WebSocket from 'ws';
import { WireClient } from '../../compat/wire-client.ts';
import { startBroker } from '../../src/server/index.ts';
import type { LoadClient } from '../load-client.ts';
import { bodyOf, callApi, consumeAll, declareAll, FANOUT, fanOutTo, namesOf, publishAll, type Shape } from './shape.ts';

const DISK_MIB = 400;
let disk = '';

/** It needs the right to mount. */
async function smallDisk() {
  disk = mkdtempSync(join(tmpdir(), 'leveret-disk-'));
  execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${DISK_MIB}m`, 'tmpfs', disk]);
  const cleanUp = (): void => {
    execFileSync('umount', [disk]);
    rmdirSync(disk);
  };
  return { parentDir: disk, cleanUp };
}

/** Keeps a few publishes unconfirmed, so that few are left to come once the alarm clears. */
async function publishUntilBlocked(client: LoadClient, window: number, publish: () => void): Promise<void> {
  while (!client.isBlocked) {
    await client.repeat(window, publish);
    await client.until(() => client.isBlocked || client.confirmed >= client.published - window);
  }
}

async function secondsUntilUnblocked(client: LoadClient): Promise<string> {
  const startMs = performance.now();
  await client.until(() => !client.isBlocked, 180_000);
  return ((performance.now() - startMs) / 1000).toFixed(1);
}

export const RESOURCE_SHAPES: Shape[] = [
  {
    name: 'full-disk',
    description: `4 KB to 1000 queues until the alarm of a ${DISK_MIB} MiB disk. Another program takes the rest; a restart; purges`,
    prepare: smallDisk,
    async run({ client, scaled, leveret }) {
      const [before, body] = [await client(), bodyOf(4000)];
      const queues = await fanOutTo(before, scaled(1000));
      await publishUntilBlocked(before, 100, () => before.publish(FANOUT, body));
      await leveret.restart(() => {
        try {
          writeFileSync(join(disk, 'other'), Buffer.alloc(DISK_MIB * 2 ** 20));
        } catch {
          // The disk is full now.
        }
      });
      const [publisher, operator] = [await client(), await client()];
      publisher.publish(FANOUT, body);
      await publisher.until(() => publisher.isBlocked);
      await operator.sendAll(queues, 'queue.purge', (queue) => ({ queue }));
      return `the alarm cleared ${await secondsUntilUnblocked(publisher)} s after the purges`;
    },
  },
  {
    name: 'drained-disk',
    description: `300 queues fill a ${DISK_MIB} MiB disk to its alarm, and are drained`,
    prepare: smallDisk,
    async run({ client, scaled }) {
      const [publisher, body] = [await client(), bodyOf(2000)];
      const queues = await declareAll(publisher, namesOf(scaled(300)));
      await publishUntilBlocked(publisher, 300, () =>
        publisher.publish({ routingKey: queues[publisher.published % queues.length] }, body),
      );
      await consumeAll(await client(), queues, publisher.confirmed);
      return `the alarm cleared ${await secondsUntilUnblocked(publisher)} s after the drain`;
    },
  },
  {
    name: 'blocked-log',
    description: 'No one reads the log, while 10000 channels are closed for an error',
    async run({ scaled, leveret }) {
      const client = await WireClient.open(leveret.url);
      leveret.setLogBlocked(true);
      for (const queue of namesOf(scaled(10_000), 'missing'.repeat(20))) {
        await client.call(1, 'channel.open');
        await client.call(1, 'queue.declare', { queue, passive: true });
        client.send(1, 'channel.close-ok');
      }
      await leveret.restart();
    },
  },
  {
    name: 'descriptors',
    description: '1000 idle connections under `ulimit -n 256`, beside 100 MB of confirmed messages',
    prepare: async () => ({ maxOpenFiles: 256 }),
    async run({ client, scaled, leveret }) {
      const [publisher, idle] = [await client(), [] as WireClient[]];
      await declareAll(publisher, ['q']);
      for (let count = scaled(1000); count > 0; count--) idle.push(await WireClient.dial(leveret.url));
      await publishAll(publisher, 1000, { routingKey: 'q' }, bodyOf(100_000));
      const { ok } = await callApi(leveret, 'GET', '/overview');
      const refused = idle.filter(({ closed }) => closed).length;
      for (const { socket } of idle) socket.destroy();
      if (!ok) throw new Error('the HTTP API does not answer');
      return `${refused} were refused`;
    },
  },
  {
    name: 'long-argument',
    description: 'A queue is declared over HTTP with an array of 10 MB',
    async run({ scaled, leveret }) {
      const body = `{"arguments":{"long":[${'1,'.repeat(scaled(5_000_000))}1]}}`;
      // The broker hangs up on a body that is too large, perhaps before all of it is sent.
      const response = await callApi(leveret, 'PUT', '/queues/%2F/q', body).catch(() => undefined);
      if (response?.ok) throw new Error('it was accepted');
    },
  },
  {
    name: 'strangers',
    description: '60 WebSocket clients send 16 MiB each, and never log in',
    async run({ scaled, leveret }) {
      const part = bodyOf(16 * 2 ** 20);
      await Promise.all(
        namesOf(scaled(60)).map(async () => {
          const socket = new WebSocket(leveret.httpUrl.replace('http', 'ws'), 'amqp', {
            generateMask: (mask) => mask.fill(0),
          });
          await once(socket, 'open');
          socket.on('error', () => {}).send(part, { fin: false });
          await new Promise((resolve) => socket.on('close', resolve));
        }),
      );
    },
  },
  {
    name: 'unroutable',
    description: '20000 unroutable embedded publishes, in the process of the benchmark',
    async run({ scaled }) {
      const broker = await startBroker({ port: 0, definitions: { queues: [{ name: 'q' }] } });
      const timeOf = async (key: string): Promise<number> => {
        const startMs = performance.now();
        await Promise.all(namesOf(scaled(20_000)).map((body) => broker.publish('', key, body)));
        return performance.now() - startMs;
      };
      await timeOf('q');
      const ratio = (await timeOf('nowhere')) / (await timeOf('q'));
      await broker.close();
      return `${ratio.toFixed(1)} times the time of routed ones`;
    },
  },
];
