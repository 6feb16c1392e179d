import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { expect, inject, onTestFinished } from 'vitest';
import { type LaunchOptions, launch } from '../../../src/server/launch.ts';
import { apiOf } from '../../support/kit.ts';
import { clientFor } from '../../support/stage.ts';

export async function sql(url: string, text: string) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

/** The URL of an empty store. */
export async function emptyStore(server: string = inject('postgres')): Promise<string> {
  const schema = `test_${randomUUID().replaceAll('-', '')}`;
  await sql(server, `CREATE SCHEMA ${schema}`);
  return `${server}?options=-csearch_path%3D${schema}`;
}

export const onLoopback = (store: string) => ({ store, host: '127.0.0.1', listenHost: '127.0.0.1', port: 0 });

/** In this process. It is closed when the test ends. */
export async function startNode(store: string, name: string, options: LaunchOptions = {}, onFinished = onTestFinished) {
  const logs: Record<string, unknown>[] = [];
  const log = (level: string) => (fields: object, msg: string) => void logs.push({ level, msg, ...fields });
  const node = await launch({
    keepsDefaultUser: true,
    port: 0,
    httpPort: 0,
    logger: { debug: log('debug'), info: log('info'), warn: log('warn'), error: log('error') },
    ...options,
    cluster: { ...onLoopback(store), ...options.cluster },
    settings: { ...options.settings, nodeName: name },
  });
  onFinished(async () => {
    await node.close().catch(() => {});
    expect(logs.filter(({ msg }) => msg === 'Internal error')).toEqual([]);
  });
  const ask = apiOf(node);
  return Object.assign(node, {
    name,
    logs,
    ask,
    /** Throws unless it succeeds. */
    async api(...call: Parameters<typeof ask>) {
      const { status, json } = await ask(...call);
      if (status >= 300) throw new Error(`${call[0]} ${call[1]} was answered with ${status} ${json?.reason}`);
      return json;
    },
    client: (vhost = '/', login = 'guest:guest') =>
      clientFor(`${node.url.replace('guest:guest', login)}/${encodeURIComponent(vhost)}`),
    owned: () => node.broker.vhosts.all.flatMap(({ name, isOpen }) => (isOpen ? name : [])),
  });
}

/** `a` owns the vhost `/`, and `b` owns `shop`. */
export async function twoNodes(options: LaunchOptions = {}) {
  const store = await emptyStore();
  const a = await startNode(store, 'a@here', options);
  const b = await startNode(store, 'b@here', options);
  await a.api('PUT', '/vhosts/shop');
  expect([a.owned(), b.owned()]).toEqual([['/'], ['shop']]);
  return { store, a, b };
}

/** Resolves with why the broker closed this client's connection. */
export const closing = (client: Awaited<ReturnType<typeof clientFor>>) =>
  new Promise<string>((resolve) => client.model.once('close', (error) => resolve(String(error?.message))));
