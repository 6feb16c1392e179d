import { expect, test } from 'vitest';
import { runLeveret, startLeveret } from '../support/process.ts';
import { scratchFolder } from '../support/stage.ts';

/** A running command with the vhost `shop`, which has the queue `jobs`. */
async function shopStage() {
  const env = { LEVERET_RUN_DIR: scratchFolder() };
  const { url, health } = await startLeveret(['start', '--memory'], undefined, env);
  const { host } = new URL(health);
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  for (const path of ['vhosts/shop', 'queues/shop/jobs']) {
    await fetch(`http://${host}/api/${path}`, { method: 'PUT', headers, body: '{"durable":true}' });
  }
  const leveret = (line: string) => runLeveret(line.split(' '), undefined, env).ended;
  return { leveret, amqp: `amqp://${new URL(url).host}`, http: `http://guest:guest@${host}` };
}

test.each([
  ['an AMQP URL and -p', 'AMQP/elsewhere -p shop'],
  ['an AMQP URL with a vhost', 'AMQP/shop'],
  ['an HTTP URL and -p', 'HTTP -p shop'],
])('%s choose the same broker and vhost in publish, ctl and consume', { timeout: 60_000 }, async (_, flags) => {
  const { leveret, amqp, http } = await shopStage();
  const where = `--url ${flags.replace('AMQP', amqp).replace('HTTP', http)}`;

  expect(await leveret(`publish jobs hello ${where}`)).toMatchObject({ code: 0, stderr: '' });
  expect(await leveret(`ctl -s list_queues ${where}`)).toMatchObject({ code: 0, lines: ['jobs\t1'] });
  expect(await leveret(`consume jobs -n 1 ${where}`)).toMatchObject({ code: 0, lines: ['hello'] });
});

test('a flag that cannot be obeyed fails, and never reaches another broker', { timeout: 60_000 }, async () => {
  const { leveret, amqp } = await shopStage();
  const failure = (code: number, cause: string) => ({ code, stderr: expect.stringContaining(cause) });

  expect(await leveret('ctl ping --url amqp://localhost:1')).toMatchObject(failure(69, 'unable to find'));
  expect(await leveret('ctl ping --url amqp://broker.invalid')).toMatchObject(failure(64, 'HTTP port'));
  expect(await leveret(`ctl ping --url ${amqp.replace('//', '//guest:wrong@')}`)).toMatchObject({ code: 69 });
  expect(await leveret('ctl ping -n 3')).toMatchObject(failure(69, "named '3'"));
  expect(await leveret(`consume jobs -n rabbit --url ${amqp}`)).toMatchObject(failure(1, 'whole number'));
  expect(await leveret('trace -n 3')).toMatchObject(failure(1, "unknown option '-n'"));
});
