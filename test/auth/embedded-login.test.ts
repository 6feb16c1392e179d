import { expect, onTestFinished, test } from 'vitest';
import { type BrokerOptions, startBroker } from '../../src/server/index.ts';
import { apiOf, kit } from '../support/kit.ts';
import { userWith } from '../support/operated.ts';
import { clientFor, scratchFolder } from '../support/stage.ts';

const definitions = userWith('ada', {}, 'meadow');

async function embedded(options: BrokerOptions) {
  const broker = await startBroker({ port: 0, httpPort: 0, ...options });
  onTestFinished(broker.close);
  return broker;
}

function loginOf({ url }: { url: string }): string {
  const { username, password } = new URL(url);
  return `${username}:${password}`;
}

const logIn = ({ port }: { port: number }, login: string) => clientFor(`amqp://${login}@127.0.0.1:${port}`);

test('definitions that bring users leave no guest, and the url enters every vhost', async () => {
  const broker = await embedded({ definitions, vhosts: ['heath'] });

  await expect(logIn(broker, 'guest:guest')).rejects.toThrow('403');
  expect((await apiOf(broker)('GET', '/whoami')).status).toBe(401);
  for (const path of ['', '/meadow', '/heath']) await (await clientFor(broker.url + path)).assertQueue('jobs');
  expect((await apiOf(broker, loginOf(broker))('GET', '/definitions')).json.users).toMatchObject([{ name: 'ada' }]);
});

test("the url's login ends with its run", async () => {
  const options = { definitions, dataDir: scratchFolder() };
  const first = await embedded(options);
  await first.close();

  const second = await embedded(options);

  await expect(logIn(second, loginOf(first))).rejects.toThrow('403');
  await expect(logIn(second, loginOf(second).replace(/:.*/, ':wrong'))).rejects.toThrow('403');
  await expect(clientFor(second.url)).resolves.toBeDefined();
});

test.each(['reset', 'restart'] as const)(
  'after a %s of a test broker, its url works and guest does not',
  async (step) => {
    const { broker } = await kit({ definitions });

    await broker[step]();

    await (await clientFor(broker.url)).assertQueue('jobs');
    await expect(logIn(broker, 'guest:guest')).rejects.toThrow('403');
  },
);

test('the url works when the definitions give guest another password', async () => {
  const broker = await embedded({ definitions: userWith('guest') });

  await expect(clientFor(broker.url)).resolves.toBeDefined();
  await expect(logIn(broker, 'guest:guest')).rejects.toThrow('403');
});

test.each([
  ['no users', { queues: [{ name: 'jobs' }] }],
  ['guest as it is', { ...userWith('guest'), users: [{ name: 'guest', password: 'guest', tags: [] }] }],
])("with definitions that hold %s, the url is guest's", async (_, definitions) => {
  const broker = await embedded({ definitions, vhosts: ['heath'] });

  expect(loginOf(broker)).toBe('guest:guest');
  await expect(clientFor(`${broker.url}/heath`)).resolves.toBeDefined();
});
