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

const linesOf = (text: string) =>
  text.split('\n').filter((line) => /^(rabbitmq|leveret)_(?!identity|build)/.test(line));

test('/metrics/detailed has only the families and vhosts that are asked for', async () => {
  const api = await apiStage({ vhosts: ['shop', 'other'] });
  for (const vhost of ['%2F', 'shop', 'other']) await api.put(`/queues/${vhost}/jobs`);
  await (await api.client()).send('jobs', numbered(2));
  const detailed = async (query: string) => linesOf((await api.ask(`GET /metrics/detailed?${query}`)).text);

  for (const query of ['', 'family=', 'family=ra_metrics', 'family=queue_metrics&vhost=missing'])
    expect(await detailed(query)).toEqual([]);
  expect(await detailed('family=queue_exchange_metrics&family=vhost_status&vhost=%2F&vhost=shop')).toEqual([
    'rabbitmq_detailed_queue_exchange_messages_published_total{vhost="/",queue="jobs"} 2',
    'rabbitmq_detailed_queue_exchange_messages_published_total{vhost="shop",queue="jobs"} 0',
    'rabbitmq_cluster_vhost_status{vhost="/"} 1',
    'rabbitmq_cluster_vhost_status{vhost="shop"} 1',
  ]);
  const twice = await detailed('family=queue_metrics&family=queue_consumer_count&family=queue_metrics');
  expect(twice.filter((line) => line.includes('queue_consumers'))).toHaveLength(3);
});

test('/metrics/detailed needs the tag monitoring', async () => {
  const api = await apiStage();
  for (const tag of ['management', 'monitoring']) await api.put(`/users/${tag}`, { password: 'secret', tags: tag });
  const statusFor = (login: string | null) => api.statusOf('GET /metrics/detailed?family=queue_metrics', { login });
  expect(await Promise.all([null, 'management:secret', 'monitoring:secret'].map(statusFor))).toEqual([401, 401, 200]);
});

test('totals do not fall when a channel closes or a queue is deleted', async () => {
  const api = await apiStage();
  const client = await api.client();
  await client.assertQueue('jobs');
  await client.send('jobs', numbered(3));
  await client.send('nowhere', numbered(2));
  client.ack(await client.take('jobs'));
  await client.deleteQueue('jobs');
  await client.disconnect();
  expect(linesOf((await api.ask('GET /metrics')).text)).toEqual(
    expect.arrayContaining([
      'rabbitmq_channel_messages_unroutable_dropped_total 2',
      'rabbitmq_exchange_messages_published_total 5',
      'rabbitmq_queue_messages_published_total 3',
      'rabbitmq_queue_messages_acked_total 1',
      'rabbitmq_global_messages_received_confirm_total{protocol="amqp091"} 5',
    ]),
  );
});

test('a metric of many queues has one heading, and each queue once', async () => {
  const api = await apiStage();
  await api.must('POST /api/definitions', {
    queues: numbered(2500).map((name) => ({ name, vhost: '/', durable: true })),
  });
  const lines = (await api.ask('GET /metrics/detailed?family=queue_consumer_count')).text.split('\n');
  expect(new Set(lines).size).toBe(lines.length);
  expect(lines.filter((line) => line.startsWith('rabbitmq_detailed_queue_consumers{'))).toHaveLength(2500);
});
