import { expect, test } from 'vitest';
import { numbered } from '../support/stage.ts';
import { apiStage } from './api.ts';

test("/metrics has the figures that Grafana's RabbitMQ dashboard asks for", async () => {
  const api = await apiStage();
  const client = await api.client();
  await client.assertQueue('jobs');
  await client.send('jobs', numbered(5));
  await client.send('nowhere', 'lost');
  client.ack(await client.take('jobs'));
  await client.take('jobs');

  const { text, headers } = await api.ask('GET /metrics', { login: null });
  expect(headers['content-type']).toContain('text/plain');
  expect(text).not.toContain('jobs');
  expect(text.split('\n')).toEqual(
    expect.arrayContaining([
      expect.stringMatching(/^rabbitmq_identity_info\{rabbitmq_node="rabbit@.+",rabbitmq_cluster=".+\} 1$/),
      expect.stringMatching(/^rabbitmq_build_info\{rabbitmq_version="4\.2\.5".+\} 1$/),
      'rabbitmq_queue_messages_ready 3',
      'rabbitmq_queue_messages_unacked 1',
      'rabbitmq_connections 1',
      'rabbitmq_channels 1',
      'rabbitmq_queues 1',
      '# TYPE rabbitmq_global_messages_received_total counter',
      'rabbitmq_global_messages_received_total{protocol="amqp091"} 6',
      'rabbitmq_global_messages_confirmed_total{protocol="amqp091"} 6',
      'rabbitmq_global_messages_routed_total{protocol="amqp091"} 5',
      'rabbitmq_global_messages_unroutable_dropped_total{protocol="amqp091"} 1',
      'rabbitmq_global_messages_delivered_total{protocol="amqp091",queue_type="rabbit_classic_queue"} 2',
      'rabbitmq_global_messages_acknowledged_total{protocol="amqp091",queue_type="rabbit_classic_queue"} 1',
    ]),
  );
});

test('metrics that name queues need the tag monitoring, and a name cannot forge a line', async () => {
  const api = await apiStage({ vhosts: ['a"} 9\nforged'] });
  await api.put(`/queues/${encodeURIComponent('a"} 9\nforged')}/jobs`);
  for (const tag of ['management', 'monitoring']) await api.put(`/users/${tag}`, { password: 'secret', tags: tag });
  const ask = (login: string | null) => api.ask('GET /metrics/per-object', { login });

  expect([(await ask(null)).status, (await ask('management:secret')).status]).toEqual([401, 401]);
  expect((await ask('monitoring:secret')).text).toContain(
    'rabbitmq_queue_messages{vhost="a\\"} 9\\nforged",queue="jobs"} 0',
  );
});

test('all metrics can be put behind a login', async () => {
  const api = await apiStage({ http: { metricsNeedLogin: true } });
  expect([await api.statusOf('GET /metrics', { login: null }), await api.statusOf('GET /metrics')]).toEqual([401, 200]);
});
