import { expect, test, vi } from 'vitest';
import { dial as dialMqtt } from '../../protocols/mqtt/support.ts';
import { dial } from '../../protocols/stomp/support.ts';
import { scratchFolder } from '../../support/stage.ts';
import { ctl, ctlStage } from './support.ts';

test('the lists and the listeners show STOMP', async () => {
  const api = await ctlStage({ stompPort: 0 });
  const { port } = (await api.get('/overview')).listeners.find(({ protocol }) => protocol === 'stomp');
  await Promise.all([api.client(), dial(port).connect()]);

  expect((await ctl('list_connections -s protocol')).lines.sort()).toEqual([`{'STOMP',"1.2"}`, '{0,9,1}']);
  expect((await ctl('list_stomp_connections -s auth_login version')).lines).toEqual(['guest\t1.2']);
  expect((await ctl('listeners')).lines).toContain(
    `Interface: 127.0.0.1, port: ${port}, protocol: stomp, purpose: STOMP`,
  );
});

test('MQTT connections are listed with their client ids', async () => {
  const api = await ctlStage({ mqttPort: 0 });
  const { port } = (await api.get('/overview')).listeners.find(({ protocol }) => protocol === 'mqtt');
  await Promise.all([api.client(), dialMqtt(port, { clientId: 'door' })]);

  expect((await ctl('list_mqtt_connections -s client_id protocol')).lines).toEqual([`door\t{'MQTT',{5,0}}`]);
});

test("a protocol's plugin is enabled for the next start, with the one that it needs", async () => {
  vi.stubEnv('LEVERET_CONFIG_DIR', scratchFolder());
  const enabled = async () => (await ctl('list -m stomp|mqtt', 'plugins')).lines;
  expect((await ctl('is_enabled rabbitmq_stomp', 'plugins')).code).toBe(69);

  expect((await ctl('enable --offline rabbitmq_web_stomp', 'plugins')).code).toBe(0);
  expect(await enabled()).toEqual(['rabbitmq_stomp', 'rabbitmq_web_stomp']);

  expect((await ctl('disable rabbitmq_web_stomp', 'plugins')).code).toBe(0);
  expect(await enabled()).toEqual([]);
});
