import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FULL_DETAIL_MS, History, HOUR_MS, MAX_CHANGES } from '../../src/management/history.ts';
import { apiOf } from '../support/kit.ts';
import { numbered } from '../support/stage.ts';
import { apiStage } from './api.ts';

const valuesOf = ({ samples }: { samples: { sample: number }[] }) => samples.map(({ sample }) => sample);
const range = (name: string, age: number, increment = 5) => `${name}_age=${age}&${name}_incr=${increment}`;

/** Each 5 s, 10 messages come and 4 go. The last sample is in force at the last multiple of 5 s. */
async function steadyStage(rounds: number) {
  const api = await apiStage();
  const client = await api.client();
  await client.assertQueue('jobs');
  for (const _ of numbered(rounds)) {
    await client.send('jobs', numbered(10));
    for (const _ of numbered(4)) await client.get('jobs', { noAck: true });
    await api.advance(5000);
  }
  await api.advance((5000 - (api.clock.nowMs() % 5000)) % 5000);
  return api;
}

test('a range gives samples, newest first, and their averages', async () => {
  const api = await steadyStage(6);
  const queue = await api.get(`/queues/%2F/jobs?${range('lengths', 30)}&${range('msg_rates', 10)}`);
  expect(queue.messages_details).toMatchObject({
    avg: 18,
    avg_rate: 1.2,
    samples: [36, 30, 24, 18, 12, 6, 0].map((sample, index) => ({
      sample,
      timestamp: api.clock.nowMs() - 5000 * index,
    })),
  });
  expect(valuesOf(queue.message_stats.publish_details)).toEqual([60, 50, 40]);
  expect(queue.message_stats.deliver_get_details).toMatchObject({ avg: 20, avg_rate: 0.8 });
});

test('lists, exchanges, channels, vhosts and the overview have samples, of the ranges that are asked for', async () => {
  const api = await steadyStage(3);
  const get = async (path: string) => [await api.get(`${path}?${range('msg_rates', 10)}`)].flat()[0];
  for (const path of ['/queues', '/channels', '/vhosts', '/overview'])
    expect(valuesOf((await get(path)).message_stats.publish_details), path).toEqual([30, 20, 10]);
  expect(valuesOf((await get('/exchanges/%2F/amq.default')).message_stats.publish_in_details)).toEqual([30, 20, 10]);
  expect(Object.keys((await get('/queues')).messages_details)).toEqual(['rate']);
  const [connection] = await api.get(`/connections?${range('data_rates', 10)}`);
  expect(valuesOf(connection.recv_oct_details)[0]).toBe(connection.recv_oct);
});

test('a user who is no monitor gets the sums over their own vhosts', async () => {
  const api = await steadyStage(3);
  const path = `/overview?${range('lengths', 15)}&${range('msg_rates', 15)}`;
  await apiOf(api)('PUT', '/vhosts/idle', {});
  await apiOf(api)('PUT', '/users/ada', { password: 'secret', tags: 'management' });
  for (const vhost of ['%2F', 'idle'])
    await apiOf(api)('PUT', `/permissions/${vhost}/ada`, { configure: '.*', write: '.*', read: '.*' });
  const { json } = await apiOf(api, 'ada:secret')('GET', path);
  expect(valuesOf(json.queue_totals.messages_details)).toEqual([18, 12, 6, 0]);
  expect(valuesOf(json.message_stats.publish_details)).toEqual([30, 20, 10, 0]);
});

test('the totals remember a deleted queue, and nothing is told of the time before the start', async () => {
  const api = await steadyStage(2);
  await api.must('DELETE /api/queues/%2F/jobs');
  await api.advance(5000);
  const { queue_totals } = await api.get(`/overview?${range('lengths', 600)}`);
  expect(valuesOf(queue_totals.messages_details)).toEqual([0, 12, 6, 0]);
});

test("a user's overview has the history of that user's vhosts only", async () => {
  const api = await steadyStage(2);
  await api.put('/users/ann', { password: 'secret', tags: 'management' });
  const { json } = await api.ask(`GET /api/overview?${range('lengths', 10)}`, { login: 'ann:secret' });
  expect(valuesOf(json.queue_totals.messages_details)).toEqual([0, 0, 0]);
});

test("the node's resources have samples", async () => {
  const api = await apiStage();
  await api.client();
  const sockets = async () => {
    await api.advance(5000);
    const [node] = await api.get(`/nodes?${range('node_stats', 5)}`);
    return valuesOf(node.sockets_used_details);
  };
  await expect.poll(sockets, { timeout: 20_000 }).toEqual([1, 1]);
});

test.each([range('lengths', 30, 0), range('lengths', -5), range('msg_rates', 2505), range('lengths', 1e20, 1e20)])(
  '%s is refused with its cause',
  async (query) => {
    const { status, json } = await (await apiStage()).ask(`GET /api/overview?${query}`);
    expect([status, json.reason]).toEqual([400, expect.stringContaining('at most 500 increments')]);
  },
);

test('an answer has a limit of samples, and a page stays below it', async () => {
  const api = await apiStage();
  const client = await api.client();
  for (const name of numbered(60)) await client.assertQueue(name);
  await api.advance(510_000);
  const query = `${range('msg_rates', 500, 1)}&columns=name`;
  expect((await api.ask(`GET /api/queues?${query}`)).json.reason).toContain('250000 samples');
  expect((await api.get(`/queues?${query}&page=1&page_size=5`)).item_count).toBe(5);
});

test('a history gives recent values exactly, and older ones as they were at most a minute earlier', () => {
  const changes = fc.array(fc.boolean(), { minLength: 100, maxLength: 700, size: 'max' });
  const property = fc.property(changes, (hasChanged) => {
    const [history, subject, values] = [new History(HOUR_MS), {}, [0]];
    history.addFrame(0);
    for (const [index, changed] of hasChanged.entries()) {
      if (changed) history.noteChange(subject, [values[index]]);
      values.push(values[index] + Number(changed));
      history.addFrame(5000 * (index + 1));
    }
    const times = values.map((_, index) => 5000 * index).reverse();
    const found = history.at(subject, values.slice(-1), times);
    expect(found).toHaveLength(times.length);
    const wrong = times.filter((timeMs, position) => {
      const slack = times[0] - timeMs > FULL_DETAIL_MS ? 11 : 0;
      return !values.slice(Math.max(0, timeMs / 5000 - slack), timeMs / 5000 + 1).includes(found[position][0]);
    });
    expect(wrong).toEqual([]);
  });
  fc.assert(property, { numRuns: 30 });
});

test('a history ends at its greatest age, and sooner when too much changes', () => {
  const lengthWith = (subjectCount: number) => {
    const [history, subjects] = [new History(HOUR_MS), Array.from({ length: subjectCount }, () => ({}))];
    const times = numbered(100).map((_, index) => 60_000 * index);
    for (const timeMs of times) {
      for (const subject of subjects) history.noteChange(subject, [1]);
      history.addFrame(timeMs);
    }
    return history.at(subjects[0], [1], times.reverse()).length;
  };
  expect(lengthWith(1)).toBeGreaterThan(60);
  expect(lengthWith(1)).toBeLessThanOrEqual(71);
  expect(lengthWith(MAX_CHANGES / 10)).toBe(11);
});
