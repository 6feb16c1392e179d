// npm run compat -- migration [--messages N] [--rabbitmq-version 3.13]
// Moves and copies a real RabbitMQ's queues with `leveret migrate`, through kills of the command and of Leveret.

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import type { VersionName } from '../../src/core/version/versions.ts';
import { CLI } from '../built-command.ts';
import { Node } from '../links/nodes.ts';
import { Program } from '../program.ts';
import { type RabbitMQ, startRabbitMQ } from '../rabbitmq.ts';
import { check, type Outcome, report } from '../report.ts';
import { fillSession, prepareComparison } from './protocols.ts';
import { audit, fill, isStream, SHAPES, type Shape } from './queues.ts';

const LIMIT_MS = 1_800_000;
const POLL_MS = 10;
/** RabbitMQ's statistics show a consumer's messages as unacknowledged for this long. */
const STATISTICS_MS = 6000;

const { values } = parseArgs({
  options: { messages: { type: 'string', default: '200000' }, 'rabbitmq-version': { type: 'string' } },
});
const perQueue = Math.ceil(Number(values.messages) / SHAPES.length);
const shapeNamed = (name: string) => SHAPES.find((shape) => shape.name === name) as Shape;

/** One vhost's way from RabbitMQ to Leveret. */
class Migration {
  constructor(
    private readonly rabbitmq: RabbitMQ,
    private readonly leveret: Node,
    private readonly vhost: string,
    private readonly flags: string[],
  ) {}

  get sourceUrl(): string {
    return `${this.rabbitmq.url}/${this.vhost}`;
  }

  async onSource(path: string, body: object): Promise<void> {
    const headers = { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' };
    const url = `${this.rabbitmq.managementUrl}/api${path}`;
    assert.ok((await fetch(url, { method: 'PUT', headers, body: JSON.stringify(body) })).ok, path);
  }

  start(...more: string[]): Program {
    const target = this.leveret.httpUrl.replace('//', '//guest:guest@');
    const urls = ['--from', this.sourceUrl, '--from-api', this.rabbitmq.managementUrl, '--url', target];
    const command = [process.execPath, CLI, 'migrate', ...urls, ...this.flags, ...more] as const;
    return new Program(command, { limitMs: LIMIT_MS });
  }

  /** Runs the command until Leveret has a third of one queue, and then kills the command or Leveret. */
  async killWithin({ name }: Shape, victim: string): Promise<void> {
    const program = this.start();
    let hasEnded = false;
    void program.ended.then(() => (hasEnded = true));
    const depth = async () => (await this.leveret.request('GET', `/queues/${this.vhost}/${name}`)).json.messages ?? 0;
    while (!hasEnded && (await depth()) < perQueue / 3) await sleep(POLL_MS);
    await (victim === 'Leveret' ? this.leveret.process.killAndRestart() : program.stop('SIGKILL'));
    const { code, transcript } = await program.ended;
    assert.equal(code, victim === 'Leveret' ? 1 : null, transcript);
  }

  async *run(kills: [queue: string, victim: string][]): AsyncGenerator<Outcome> {
    const { vhost } = this;
    await this.onSource(`/vhosts/${vhost}`, {});
    for (const shape of SHAPES) await fill(this.sourceUrl, shape, perQueue);
    for (const [queue, victim] of kills)
      yield check(`${vhost}: ${victim} is killed within '${queue}'`, () => this.killWithin(shapeNamed(queue), victim));
    yield check(`${vhost}: the next run finishes`, async () => {
      const { code, stdout, transcript } = await this.start().ended;
      assert.equal(code, 0, transcript);
      console.log(stdout);
    });
    for (const shape of SHAPES) {
      const title = `${vhost}: Leveret has the ${perQueue} messages of '${shape.name}', in order and unchanged`;
      yield check(title, () => audit(this.leveret.uri(vhost), shape, perQueue));
    }
  }
}

async function* otherProtocols(rabbitmq: RabbitMQ, leveret: Node): AsyncGenerator<Outcome> {
  const vhost = 'mixed';
  const mixed = new Migration(rabbitmq, leveret, vhost, []);
  await mixed.onSource(`/vhosts/${vhost}`, {});
  const comparisons = [];
  for (const type of ['classic', 'quorum', 'stream'])
    comparisons.push([type, await prepareComparison({ port: rabbitmq.ports.amqp, vhost }, type)] as const);
  await fillSession({ port: rabbitmq.ports.mqtt, vhost }, 'sensor');
  await sleep(STATISTICS_MS);
  yield check("mixed: only an MQTT 5 session's message stays at the source", async () => {
    const { code, stdout } = await mixed.start().ended;
    assert.equal(code, 2, stdout);
    assert.match(stdout, /Not brought:\n- queue 'mqtt-subscription-sensorqos1'.*--allow-loss\n$/);
  });
  for (const [type, compare] of comparisons)
    yield check(`mixed: consumers of AMQP 1.0 and 0-9-1 see the same messages in a ${type} queue`, async () => {
      const { before, after } = await compare({ port: leveret.port, vhost });
      assert.deepEqual(after, before);
    });
}

async function* outcomes(): AsyncGenerator<Outcome> {
  const version = values['rabbitmq-version'] as VersionName | undefined;
  const plugins = ['rabbitmq_management', 'rabbitmq_random_exchange', 'rabbitmq_mqtt'];
  const rabbitmq = await startRabbitMQ({ version, plugins });
  const leveret = await Node.leveret();
  try {
    const moved = new Migration(rabbitmq, leveret, 'moved', []);
    yield* moved.run([
      ['classic', 'the command'],
      ['priority', 'Leveret'],
      ['quorum', 'the command'],
      ['stream', 'the command'],
    ]);
    yield check("moved: a plugin's exchange is listed as not brought, and no message is left", async () => {
      await moved.onSource('/exchanges/moved/lottery', { type: 'x-random' });
      const { code, stdout } = await moved.start().ended;
      assert.equal(code, 2, stdout);
      assert.match(stdout, /exchange 'lottery' in vhost 'moved': .*x-random/);
      assert.match(stdout, new RegExp(`Total +${perQueue} +${perQueue * SHAPES.length} +0 +${perQueue} `));
    });

    if (version !== '3.13') yield* otherProtocols(rabbitmq, leveret);

    const copied = new Migration(rabbitmq, leveret, 'copied', ['--copy']);
    yield* copied.run([
      ['classic', 'Leveret'],
      ['quorum', 'the command'],
    ]);
    for (const shape of SHAPES.filter((shape) => !isStream(shape))) {
      const title = `copied: RabbitMQ still has the messages of '${shape.name}', in order`;
      yield check(title, () => audit(copied.sourceUrl, shape, perQueue, ['x-delivery-count', 'x-acquired-count']));
    }
  } finally {
    await Promise.all([rabbitmq.stop(), leveret.process.stop()]);
  }
}

await report(outcomes());
