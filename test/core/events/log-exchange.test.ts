import { expect, test } from 'vitest';
import { configuredStage } from '../../support/operated.ts';
import { textOf } from '../../support/stage.ts';
import { keysOf, listenTo } from './support.ts';

async function logged(conf: string) {
  const broker = await configuredStage(conf);
  const take = await listenTo(broker, 'log');
  await broker.api('PUT', '/vhosts/shop', {});
  await expect(broker.api('GET', '/overview', undefined, 'ann:wrong')).rejects.toThrow('401');
  return take();
}

test('each line of the log is published with its level as the key', async () => {
  const [change, refusal, ...rest] = await logged('log.exchange = true');
  expect([keysOf([change, refusal]), rest]).toEqual([['info', 'warning'], []]);
  expect(textOf(change)).toMatch(/^\S+Z \[info\] Audit \{.*"vhost":"shop".*\}\n$/);
  expect(refusal.properties).toMatchObject({ contentType: 'text/plain', headers: { node: expect.any(String) } });
});

test('it has a level of its own, and is off by default', async () => {
  expect(keysOf(await logged('log.exchange = true\nlog.exchange.level = warning'))).toEqual(['warning']);
  expect(await logged('log.exchange.level = debug')).toEqual([]);
});
