// These rules are the core's, so they hold for a caller that does not come through the HTTP API too.
import { expect, test } from 'vitest';
import { eraseAll } from '../../src/server/erase.ts';
import { configuredStage } from '../support/operated.ts';

type Configured = Awaited<ReturnType<typeof configuredStage>>;

async function refusalOf({ httpUrl }: Configured, method: string, path: string, body?: string) {
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const response = await fetch(`${httpUrl}/api${path}`, { method, headers, body });
  return [response.status, (await response.json()).reason];
}

test('only a reset removes a protected vhost', async () => {
  const broker = await configuredStage('');
  await broker.api('POST', '/vhosts/%2F/deletion/protection');
  const reason = "Refusing to delete virtual host '/' because it is protected from deletion";

  expect(await refusalOf(broker, 'DELETE', '/vhosts/%2F')).toEqual([412, reason]);
  expect(() => broker.core.vhosts.delete(broker.core.vhost('/'))).toThrow(reason);

  eraseAll(broker.core);
  expect(broker.core.vhosts.all).toEqual([]);
});

test("only a reset changes the cluster's id", async () => {
  const broker = await configuredStage('');
  const [name, { parameters }] = ['internal_cluster_id', broker.core];
  const reason = "internal_cluster_id is the broker's own";

  expect(await refusalOf(broker, 'PUT', `/global-parameters/${name}`, '{"value":1}')).toEqual([400, reason]);
  expect(await refusalOf(broker, 'DELETE', `/global-parameters/${name}`)).toEqual([400, reason]);
  expect(() => parameters.put({ name, value: 1 })).toThrow(reason);
  expect(() => parameters.delete(name)).toThrow(reason);

  eraseAll(broker.core);
  expect(parameters.all).toEqual([]);
});

test("a stream's group is not deleted while it has members", async () => {
  const broker = await configuredStage('');
  const client = await broker.client();
  await client.assertQueue('log', { arguments: { 'x-queue-type': 'stream' } });
  await client.prefetch(1);
  await client.consume('log', () => {}, { arguments: { 'x-stream-group': 'audit' } });
  const { groups } = broker.core.vhost('/').queues.get('log');
  const reason = "the group 'audit' has members";

  expect(await refusalOf(broker, 'DELETE', '/queues/%2F/log/groups/audit')).toEqual([400, reason]);
  expect(() => groups.delete(groups.find('audit'))).toThrow(reason);
});
