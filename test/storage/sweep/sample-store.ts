// A real store with a little of everything, spread over tables of two levels and a log; and a way to read it all back.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'amqplib';
import { FULL_RIGHTS } from '../../../src/auth/user.ts';
import { Stream } from '../../../src/core/stream/stream.ts';
import { type Launched, launch } from '../../../src/server/launch.ts';
import { LevelEngine } from '../../../src/storage/engines/level-engine.ts';
import { ALL_KEYS } from '../../../src/storage/format/keys.ts';

const RUNS = 6;
const GROUPS_PER_RUN = 5;
const GROUP_SIZE = 10;
const QUEUES = {
  plain: {},
  ranked: { 'x-max-priority': 3 },
  quorum: { 'x-queue-type': 'quorum' },
  events: { 'x-queue-type': 'stream' },
};

/** The messages of a group are published together, so they lie in one segment. Each body starts with its id. */
export const groupOf = (id: string) => id.slice(0, id.indexOf('#') + 1);
const idOf = (body: Buffer) => body.toString('latin1', 0, body.indexOf(' '));

async function channelTo({ url }: Launched, vhost: string) {
  const connection = await connect(`${url}/${encodeURIComponent(vhost)}`, { noDelay: true });
  const channel = await connection.createConfirmChannel();
  for (const emitter of [connection, channel]) emitter.on('error', () => {});
  return { connection, channel };
}

/** Returns the ids of the stored messages. */
export async function fillStore(dataDir: string): Promise<Set<string>> {
  const ids = new Set<string>();
  for (let run = 0; run < RUNS; run++) {
    const engine = await LevelEngine.open(dataDir);
    const running = await launch({ port: 0, engine, vhosts: ['shop'] });
    for (const vhost of ['/', 'shop']) {
      const { connection, channel } = await channelTo(running, vhost);
      for (const [queue, given] of Object.entries(QUEUES)) {
        await channel.assertQueue(queue, { arguments: given });
        await channel.bindQueue(queue, 'amq.direct', queue);
        for (let group = 0; group < GROUPS_PER_RUN; group++) {
          for (let place = 0; place < GROUP_SIZE; place++) {
            const id = `<${vhost}:${queue}:${run}:${group}#${place}`;
            const isLarge = group === 0 && place === 4;
            const body = Buffer.from(`${id} `.padEnd(isLarge ? 9000 : 150, '.'));
            channel.publish('amq.direct', queue, body, { persistent: true, priority: group % 3 });
            ids.add(id);
          }
          await channel.waitForConfirms();
        }
        for (let taken = 0; taken < 13 && queue !== 'events'; taken++) {
          const message = await channel.get(queue, { noAck: true });
          if (message) ids.delete(idOf(message.content));
        }
      }
      await connection.close();
    }
    if (run === 2) await engine.compact(ALL_KEYS);
    await running.close();
  }
  return ids;
}

/** The ids of what every queue delivers. Nothing is acknowledged. Rejects if the broker closes the connection. */
export async function readEverything(running: Launched): Promise<string[]> {
  const { vhosts, users } = running.broker;
  const ids: string[] = [];
  for (const vhost of vhosts.all) {
    users.permit({ user: 'guest', vhost: vhost.name, ...FULL_RIGHTS });
    const { connection, channel } = await channelTo(running, vhost.name);
    const closed = once(connection, 'close').then(() => Promise.reject(new Error('the connection was closed')));
    closed.catch(() => {});
    await channel.prefetch(60_000);
    for (const [name, queue] of vhost.queues) {
      const last = Buffer.from(`${randomUUID()} `);
      channel.sendToQueue(name, last);
      const delivered = new Promise<void>((resolve, reject) => {
        const given = queue instanceof Stream ? { 'x-stream-offset': 'first' } : {};
        const onMessage = (message: { content: Buffer } | null) => {
          if (message?.content.equals(last)) resolve();
          else if (message?.content.includes('#')) ids.push(idOf(message.content));
        };
        channel.consume(name, onMessage, { arguments: given }).catch(reject);
      });
      await Promise.race([delivered, closed]);
    }
    await connection.close();
  }
  return ids;
}
