import { expect, test } from 'vitest';
import { FULL_RIGHTS } from '../../../src/auth/user.ts';
import { operatedStage, userWith } from '../../support/operated.ts';

const vhost = 'farm';
const SOUND: Record<string, object[]> = {
  ...userWith('ada', {}, vhost),
  policies: [{ vhost, name: 'cap', pattern: '', definition: { 'max-length': 1 } }],
  exchanges: [{ vhost, name: 'ring', type: 'x-consistent-hash' }],
  queues: [{ vhost, name: 'eggs' }],
  bindings: [{ vhost, source: 'amq.direct', destination: 'eggs', destination_type: 'queue' }],
};
const [user, queue, policy] = [{ name: 'bo', tags: [] }, { vhost, name: 'q' }, SOUND.policies?.[0]];
const [permission, binding] = [{ user: 'ada', vhost, ...FULL_RIGHTS }, SOUND.bindings?.[0]];

const FAULTS: [section: string, item: object, error: string][] = [
  ['users', { ...user, password: 'sesame', password_hash: 'sesame00' }, ': give password or password_hash, not both'],
  ['users', { ...user, password_hash: 'sesame!' }, '.password_hash must be Base64'],
  ['users', { ...user, password: ['sesame'] }, '.password must be string'],
  ['users', { ...user, hashing_algorithm: 'bcrypt' }, '.hashing_algorithm must be "rabbit_password_hashing_sha256" or'],
  ['users', { name: 'bo', password: 'sesame' }, '.tags is missing'],
  ['users', { ...user, limits: { 'max-queues': 1 } }, '.limits.max-queues is not a limit'],
  ['vhosts', { name: 'v'.repeat(256) }, '.name must have at most 255 bytes'],
  ['permissions', { ...permission, user: 'bo' }, ": there is no user 'bo'"],
  ['permissions', { ...permission, read: '(' }, ": '(' is not a usable regular expression"],
  ['policies', { ...policy, definition: { 'max-lenght': 1 } }, ': max-lenght: not recognised policy settings'],
  ['policies', { ...policy, definition: { 'max-length': '1' } }, ': max-length must be number'],
  ['exchanges', { vhost, name: 'x', type: 'x-random' }, ": unknown exchange type 'x-random'"],
  ['exchanges', { vhost, name: 'x', type: 'x-delayed-message' }, ': '],
  ['queues', { ...queue, durable: 'yes' }, '.durable must be boolean'],
  ['queues', { ...queue, vhost: 'fram' }, ": there is no vhost 'fram'"],
  ['queues', { ...queue, arguments: { 'x-expires': '9' } }, ": invalid arg 'x-expires' for queue 'q' in vhost 'farm'"],
  ['queues', { ...queue, arguments: { 'x-queue-type': 'quorum' }, durable: false }, ": invalid property 'non-durable'"],
  ['bindings', { ...binding, destination: 'hens' }, ": there is no queue 'hens' in vhost 'farm'"],
  ['bindings', { ...binding, source: 'coop' }, ": there is no exchange 'coop' in vhost 'farm'"],
  [
    'bindings',
    { ...binding, source: '', destination: 'ring', destination_type: 'exchange' },
    ': operation not permitted on the default exchange',
  ],
  ['bindings', { ...binding, source: 'ring', routing_key: 'heavy' }, ': '],
];

test('a fault anywhere is reported by its place, quotes no secret, and lets nothing be applied', async () => {
  const broker = await operatedStage();
  const before = await broker.api('GET', '/definitions');

  for (const [section, item, error] of FAULTS) {
    const faulty = { ...SOUND, [section]: [...(SOUND[section] ?? []), item] };
    const outcome = await broker.api('POST', '/definitions', faulty).catch(({ message }) => message);
    expect.soft(outcome).toContain(`400 ${section}[1]${error}`);
    expect.soft(outcome).not.toContain('sesame');
  }

  expect(await broker.api('GET', '/definitions')).toEqual(before);
  await broker.api('POST', '/definitions', SOUND);
  expect(await (await broker.logIn('ada', { vhost })).depth('eggs')).toBe(0);
});

test('limits count what the import itself would add', async () => {
  const broker = await operatedStage({ settings: { maxVhosts: 2 } });
  const crowded = { vhosts: [{ name: vhost, limits: { 'max-queues': 1 } }], queues: [queue, { vhost, name: 'r' }] };

  await expect(broker.api('POST', '/definitions', crowded)).rejects.toThrow(
    "queues[1]: queue 'r' in vhost 'farm' would",
  );
  await expect(broker.api('POST', '/definitions', { vhosts: [{ name: 'a' }, { name: 'b' }] })).rejects.toThrow(
    'vhost limit of 2',
  );
  expect(await broker.api('GET', '/vhosts')).toMatchObject([{ name: '/' }]);
});

test('a second import changes nothing, and keeps messages', async () => {
  const broker = await operatedStage({ definitions: SOUND });
  const ada = await broker.logIn('ada', { vhost });
  await ada.send('eggs', 'brown');

  await broker.api('POST', '/definitions', SOUND);

  expect(await ada.drainTexts('eggs')).toEqual(['brown']);
  expect((await broker.api('GET', '/definitions')).bindings).toHaveLength(1);
});

test("one vhost's export goes into another, which must exist", async () => {
  const broker = await operatedStage({ definitions: SOUND, vhosts: ['copy'] });
  const exported = await broker.api('GET', `/definitions/${vhost}`);

  await broker.api('POST', '/definitions/copy', exported);

  const { policies, exchanges, queues, bindings } = exported;
  expect(await broker.api('GET', '/definitions/copy')).toMatchObject({ policies, exchanges, queues, bindings });
  expect(queues).toMatchObject([{ name: 'eggs' }]);
  await expect(broker.api('POST', '/definitions/absent', exported)).rejects.toThrow('404');
});
