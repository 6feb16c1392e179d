import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { NO_PASSWORD } from '../../src/auth/passwords.ts';
import { User } from '../../src/auth/user.ts';
import { answersOn, hastyLogin } from '../support/hasty-client.ts';
import { operatedStage } from '../support/operated.ts';
import { Valve } from '../support/watched-engine.ts';

/** A broker with a second back end, which knows `remote` and answers only while its valve is open. */
async function withBackEnd() {
  const user = new User({ name: 'remote', password: NO_PASSWORD, tags: [], limits: {} }, true);
  const backEnd = {
    valve: new Valve(),
    asked: 0,
    async authenticate({ username, password }) {
      backEnd.asked++;
      await backEnd.valve.pass();
      if (username === 'unlucky') throw new Error('the directory is down');
      if (username !== 'remote') return undefined;
      return password === 'secret' ? { user, isCurrent: () => true } : { refusal: 'the directory says no' };
    },
  };
  const broker = await operatedStage({ authenticators: [backEnd] });
  const dial = (bytes: Buffer) => {
    const socket = connect(Number(new URL(broker.url).port), '127.0.0.1').on('error', () => {});
    onTestFinished(() => void socket.destroy());
    socket.write(bytes);
    return { socket, answers: answersOn(socket) };
  };
  return { broker, backEnd, dial };
}

test('frames that follow a login wait for a slow back end, and other clients do not', async () => {
  const { broker, backEnd, dial } = await withBackEnd();
  const login = hastyLogin('remote', 'secret');
  backEnd.valve.shut();
  const { socket, answers } = dial(login.subarray(0, -5));
  await expect.poll(() => backEnd.asked).toBe(1);
  socket.write(login.subarray(-5));

  await (await broker.client()).assertQueue('meanwhile');
  expect(answers).toEqual(['connection.start']);
  backEnd.valve.open();

  const opened = ['connection.tune', 'connection.open-ok', 'channel.open-ok', 'channel.open-ok'];
  await expect.poll(() => answers.slice(1)).toEqual(opened);
});

test.each([
  ['remote', 'the directory says no'],
  ['unlucky', 'a login back end failed: the directory is down'],
  ['nobody', 'there is no such user'],
])('%s is refused over AMQP and HTTP, and only the log says why', async (name, cause) => {
  const { broker } = await withBackEnd();

  await expect(broker.logIn(name, { password: 'wrong' })).rejects.toThrow(/403.*see the broker logfile/);
  await expect(broker.api('GET', '/whoami', undefined, `${name}:wrong`)).rejects.toThrow('401 Not_Authorized');

  expect(broker.logs.filter(({ user }) => user === name).map((line) => line.cause)).toEqual([cause, cause]);
});

test("a back end's user can use the HTTP API, and a stored user's wrong password never reaches it", async () => {
  const { broker, backEnd } = await withBackEnd();

  await expect(broker.logIn('guest', { password: 'wrong' })).rejects.toThrow('403');
  expect(backEnd.asked).toBe(0);
  expect(await broker.api('GET', '/whoami', undefined, 'remote:secret')).toMatchObject({ name: 'remote' });
});

test.each(['its time runs out', 'the broker stops'])('a login that is granted after %s opens nothing', async (what) => {
  const { broker, backEnd, dial } = await withBackEnd();
  backEnd.valve.shut();
  const { socket, answers } = dial(hastyLogin('remote', 'secret'));
  await expect.poll(() => backEnd.asked).toBe(1);

  await Promise.all([once(socket, 'close'), what === 'the broker stops' ? broker.close() : broker.advance(10_000)]);
  backEnd.valve.open();
  await broker.advance(0);

  expect(answers).toEqual(['connection.start']);
  expect(broker.core.clients.sessions.size).toBe(0);
});
