import { setImmediate as nextTurn } from 'node:timers/promises';
import type { LaunchOptions } from '../../../src/server/launch.ts';
import { operatedStage } from '../../support/operated.ts';

/** A stage with a client, these queues, and the toolbox's routes. */
export async function toolboxStage(queues: Record<string, object>, options: LaunchOptions = {}) {
  const broker = await operatedStage(options);
  const client = await broker.client();
  for (const [name, given] of Object.entries(queues)) await client.assertQueue(name, { arguments: given });
  const start = (job: object, login?: string) => broker.api('POST', '/jobs/%2F', job, login);
  const look = ({ id }) => broker.api('GET', `/jobs/%2F/${id}`);

  /** Follows the cursor to the end. */
  async function pages(path: string, body: object = {}) {
    const all = [await broker.api('POST', path, body)];
    while (all.at(-1).next) all.push(await broker.api('POST', path, { ...body, cursor: all.at(-1).next }));
    return all;
  }
  const search = async (queue: string, body: object = {}) =>
    (await pages(`/queues/%2F/${queue}/search`, body)).flatMap(({ items }) => items);

  return {
    broker,
    client,
    start,
    look,
    pages,
    search,
    texts: async (queue: string, body?: object) => (await search(queue, body)).map(({ payload }) => payload),
    run: (job: object, login?: string) => start({ ...job, wait: 30_000 }, login),
    /** Moves the clock on until the job has ended. */
    async finish(job) {
      let report = await look(job);
      for (; report.state === 'running'; report = await look(job)) await broker.clock.advance(500, nextTurn);
      return report;
    },
    exportOf: async (queue: string, body?: object): Promise<string[]> =>
      (await pages(`/queues/%2F/${queue}/export`, body)).flatMap(({ lines }) => lines),
    async importText(text: string | Buffer, query = '', login = 'guest:guest') {
      const headers = { authorization: `Basic ${btoa(login)}` };
      const response = await fetch(`${broker.httpUrl}/api/import/%2F${query}`, { method: 'POST', headers, body: text });
      const answer = await response.json();
      if (!response.ok) throw new Error(`${response.status} ${answer.reason}`);
      return answer;
    },
  };
}
