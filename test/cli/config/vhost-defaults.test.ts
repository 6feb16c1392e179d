import { expect, test } from 'vitest';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { configuredStage, fileWith, operatedStage, PASSWORD } from '../../support/operated.ts';
import { scratchFolder } from '../../support/stage.ts';

const WATCHER = `
default_users.night\\.watch.vhost_pattern = ^team-
default_users.night\\.watch.password = ${PASSWORD}
default_users.night\\.watch.tags = monitoring, management
default_users.night\\.watch.configure = ^own
`;

test('a new vhost gets the first default limits that match its name', async () => {
  const broker = await configuredStage(`
    default_limits.vhosts.2.max_connections = 5
    default_limits.vhosts.1.pattern = ^team-
    default_limits.vhosts.1.max_queues = 1`);
  await broker.api('PUT', '/vhosts/team-a', {});
  const client = await broker.logIn('guest', { password: 'guest', vhost: 'team-a' });

  await client.assertQueue('first');
  await expect(client.assertQueue('second')).rejects.toThrow('406');
  expect(await broker.api('GET', '/vhost-limits')).toEqual([
    { vhost: '/', value: { 'max-connections': 5 } },
    { vhost: 'team-a', value: { 'max-queues': 1 } },
  ]);
});

test('a new vhost gets the default operator policies, also when an import creates it', async () => {
  const broker = await configuredStage(`
    default_policies.operator.cap.vhost_pattern = ^team-
    default_policies.operator.cap.queue_pattern = ^jobs
    default_policies.operator.cap.apply_to = queues
    default_policies.operator.cap.max_length = 1
    default_policies.operator.cap.max_length_bytes = 2MB
    default_policies.operator.cap.message_ttl = 1h30m
    default_policies.operator.cap.classic_queues.queue_version = 2`);
  await broker.api('POST', '/definitions', {
    vhosts: [{ name: 'team-a' }],
    queues: [{ vhost: 'team-a', name: 'jobs' }],
  });
  await broker.permit('guest', {}, 'team-a');
  const client = await broker.logIn('guest', { password: 'guest', vhost: 'team-a' });

  await client.send('jobs', ['old', 'new']);

  expect(await client.drainTexts('jobs')).toEqual(['new']);
  expect(await broker.api('GET', '/operator-policies')).toEqual([
    {
      vhost: 'team-a',
      name: 'cap',
      pattern: '^jobs',
      'apply-to': 'queues',
      priority: 0,
      definition: { 'max-length': 1, 'max-length-bytes': 2_097_152, 'message-ttl': 5_400_000, 'queue-version': 2 },
    },
  ]);
});

test('an import that is over the default limit of its new vhost is refused whole', async () => {
  const broker = await configuredStage('default_limits.vhosts.1.max_queues = 1');
  const queues = ['first', 'second'].map((name) => ({ vhost: 'team-a', name }));

  await expect(broker.api('POST', '/definitions', { vhosts: [{ name: 'team-a' }], queues })).rejects.toThrow(
    /^400 queues\[1\].*limit of 1/,
  );

  expect(await broker.api('GET', '/vhosts')).toMatchObject([{ name: '/' }]);
});

test('an import may narrow the permissions of a default user that its new vhost brings', async () => {
  const broker = await configuredStage(WATCHER);
  const permission = { user: 'night.watch', vhost: 'team-a', configure: '', write: '', read: '^logs' };

  await broker.api('POST', '/definitions', { vhosts: [{ name: 'team-a' }], permissions: [permission] });

  expect(await broker.api('GET', '/users/night.watch/permissions')).toEqual([permission]);
});

test('a default user enters the new vhosts that match, and keeps a password that was changed', async () => {
  const broker = await configuredStage(WATCHER);
  await broker.api('PUT', '/vhosts/team-a', {});
  const watcher = await broker.logIn('night.watch', { vhost: 'team-a' });

  await expect(watcher.assertQueue('foreign')).rejects.toThrow('403');
  expect(await broker.api('GET', '/users/night.watch')).toMatchObject({ tags: ['monitoring', 'management'] });

  await broker.api('PUT', '/users/night.watch', { password: 'changed', tags: [] });
  for (const vhost of ['team-b', 'other']) await broker.api('PUT', `/vhosts/${vhost}`, {});

  await broker.logIn('night.watch', { password: 'changed', vhost: 'team-b' });
  expect(await broker.api('GET', '/users/night.watch/permissions')).toMatchObject([
    { vhost: 'team-a' },
    { vhost: 'team-b' },
  ]);
});

test('a restart does not bring back a default user who was deleted', async () => {
  const config = fileWith('rabbitmq.conf', WATCHER);
  const { options } = await loadConfiguration({ config, dataDir: scratchFolder(), port: 0, httpPort: 0 }, {});
  const broker = await operatedStage({ ...options, vhosts: ['team-a'] });
  await broker.api('DELETE', '/users/night.watch');

  await broker.restart();

  expect(await broker.api('GET', '/users')).toMatchObject([{ name: 'guest' }]);
});

test.each([
  ['default_limits.vhosts.1.max_queue = 1', "Did you mean 'default_limits.vhosts.1.max_queues'?"],
  ['default_users.ada.pasword = x', "Did you mean 'default_users.ada.password'?"],
  ['default_policies.operator.a.expires = soon', 'must be a duration such as 90s'],
  ['default_users.ada.vhost_pattern = (', 'is not a usable regular expression'],
])('%s stops the start', async (line, cause) => {
  await expect(configuredStage(line)).rejects.toThrow(cause);
});
