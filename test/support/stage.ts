// What a test's story plays on: a broker on a manual clock, and amqplib clients. All is closed when the test ends.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type ConfirmChannel, connect, type Message, type Options } from 'amqplib';
import { onTestFinished } from 'vitest';
import { WireClient } from '../../compat/wire-client.ts';
import type { LaunchOptions } from '../../src/server/launch.ts';
import type { Engine } from '../../src/storage/engine.ts';
import { LevelEngine } from '../../src/storage/engines/level-engine.ts';
import { ALL_KEYS, VhostKeys } from '../../src/storage/format/keys.ts';
import { STARVED_MEMORY, startManualBroker } from './manual-broker.ts';
import { ManualClock } from './manual-clock.ts';

export const PERSISTENT = { persistent: true };

/** For `describe.each`: what a client sees must not depend on where the messages are. */
export const MEMORY_SETTINGS = [
  { memory: 'ample memory', options: {} },
  { memory: 'one-message windows and slow reads', options: { settings: { memory: STARVED_MEMORY } } },
];

export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'leveret-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export const textOf = (message: Message) => message.content.toString();
export const numbered = (count: number, from = 0) => Array.from({ length: count }, (_, index) => String(from + index));

export async function clientFor(url: string) {
  // No heartbeats: the broker's clock may leap, and the client's does not.
  const connection = await connect(`${url}?heartbeat=0`, { noDelay: true });
  const channel = await connection.createConfirmChannel();
  // Tests that expect an error listen for it themselves.
  for (const emitter of [connection, channel]) emitter.on('error', () => {});
  return Object.assign(channel, helpersFor(channel), { disconnect: () => connection.close(), model: connection });
}

function helpersFor(channel: ConfirmChannel) {
  return {
    async send(queue: string, bodies: string | string[], options: Options.Publish = PERSISTENT) {
      for (const body of [bodies].flat()) channel.sendToQueue(queue, Buffer.from(body), options);
      await channel.waitForConfirms();
    },
    async take(queue: string) {
      const message = await channel.get(queue);
      if (!message) throw new Error(`${queue} is empty`);
      return message;
    },
    /** Takes and settles everything that is ready. */
    async drain(queue: string) {
      const messages: Message[] = [];
      for (;;) {
        const message = await channel.get(queue, { noAck: true });
        if (!message) return messages;
        messages.push(message);
      }
    },
    async drainTexts(queue: string) {
      return (await this.drain(queue)).map(textOf);
    },
    /** Consumes until `count` messages have come, and acks each. */
    receive(queue: string, count: number) {
      const messages: Message[] = [];
      return new Promise<Message[]>((resolve, reject) => {
        const onMessage = (message: Message | null) => {
          if (!message) return;
          channel.ack(message);
          if (messages.push(message) === count) resolve(messages);
        };
        channel.consume(queue, onMessage).catch(reject);
      });
    },
    async depth(queue: string) {
      return (await channel.checkQueue(queue)).messageCount;
    },
  };
}

export async function stage(options: LaunchOptions = {}) {
  const clock = new ManualClock();
  const logs: Record<string, unknown>[] = [];
  const log = (level: string) => (fields: object, msg: string) => void logs.push({ level, msg, ...fields });
  const logger = { debug: log('debug'), info: log('info'), warn: log('warn'), error: log('error') };
  const start = async () => {
    const engine =
      options.dataDir === undefined ? {} : { engine: await LevelEngine.open(options.dataDir, { keepsReserve: true }) };
    const started = await startManualBroker({ logger, ...options, ...engine }, clock);
    started.engine.readDelayTurns = options.settings?.memory === STARVED_MEMORY ? 2 : 0;
    return started;
  };
  let running = await start();
  onTestFinished(async () => {
    running.engine.writeError = undefined;
    for (const valve of [running.engine.reads, running.engine.writes]) valve.open();
    await running.close().catch(() => {});
  });

  return {
    clock,
    logs,
    get url() {
      return running.url;
    },
    get httpUrl() {
      return running.httpUrl;
    },
    get mqttPort() {
      return running.mqttPort;
    },
    get listeners() {
      return running.listeners;
    },
    get engine() {
      return running.engine;
    },
    get core() {
      return running.broker;
    },
    get store() {
      return running.broker.store;
    },
    client: () => clientFor(running.url),
    /** With channel 1 open. */
    async wire(login: Parameters<typeof WireClient.open>[1] = {}) {
      const client = await WireClient.open(running.url, login);
      await client.call(1, 'channel.open');
      return client;
    },
    advance: (ms: number) => running.advance(ms),
    close: () => running.close(),
    /** Only with a `dataDir`. */
    async restart(meanwhile?: () => Promise<unknown>) {
      await running.close();
      await meanwhile?.();
      running = await start();
    },
    /** As `restart`, but nothing more is written. */
    async crash(meanwhile?: () => Promise<unknown>) {
      running.engine.writeError = new Error('power cut');
      running.engine.writes.open();
      await running.close().catch(() => {});
      await meanwhile?.();
      running = await start();
    },
    /** How many records the default vhost has in these areas, once the store has come to rest. */
    async recordCount(...areas: Parameters<VhostKeys['area']>[0][]) {
      await running.engine.idle();
      const pages = await Promise.all(areas.map((area) => recordsIn(running.engine.inner, DEFAULT_VHOST.area(area))));
      return pages.flat().length;
    },
  };
}

export const DEFAULT_VHOST = new VhostKeys(1);

export async function recordsIn(engine: Engine, range = ALL_KEYS) {
  return engine.read(range, { records: 1_000_000, bytes: 2 ** 30 });
}

/** A stage on LevelDB, which can be restarted. */
export async function durableStage(options: LaunchOptions = {}) {
  const dataDir = scratchFolder();
  return Object.assign(await stage({ ...options, dataDir }), { dataDir });
}
