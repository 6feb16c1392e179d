import { setImmediate as nextTurn } from 'node:timers/promises';
import { inspect } from 'node:util';
import { Random } from '../../compat/differential/generator/random.ts';
import { Broker } from '../../src/core/broker/broker.ts';
import { DEFAULT_SETTINGS } from '../../src/core/broker/settings.ts';
import { provision } from '../../src/core/definitions/provision.ts';
import type { Queue } from '../../src/core/queue/queue.ts';
import { silentLogger } from '../../src/runtime/logger.ts';
import { MemoryEngine } from '../../src/storage/engines/memory-engine.ts';
import { STARVED_MEMORY } from '../support/manual-broker.ts';
import { ManualClock } from '../support/manual-clock.ts';
import { WatchedEngine } from '../support/watched-engine.ts';
import { Bystander } from './bystander.ts';
import { Client } from './client.ts';
import type { Ending } from './ending.ts';
import { chunksOf, type Input, inputFrom } from './inputs.ts';
import { type Cast, castFrom, LIMITS } from './sessions.ts';
import type { Tally } from './tally.ts';

export const INPUTS_PER_ROUND = 200;
/** This many connections are open at once, and their chunks take turns. */
const CROWD = 10;
const STARVED_PERCENT = 10;
const CROWD_LIMIT_MS = 5000;
/** Longer than the broker waits for the answer to a close, and shorter than it waits for a handshake. */
const CLOSING_MS = 3500;

interface Sender {
  readonly input: Input;
  readonly client: Client;
}

/** One broker's life. All that happens in it follows from its seed. */
export class Round {
  readonly faults: string[] = [];
  private readonly random: Random;
  private readonly cast: Cast;
  private readonly clock = new ManualClock(Date.UTC(2030, 0));
  private readonly engine = new WatchedEngine(new MemoryEngine());

  constructor(
    seed: number,
    private readonly tally: Tally,
  ) {
    this.random = new Random(seed);
    this.cast = castFrom(this.random);
  }

  readonly onFault = (fault: string): void => void this.faults.push(fault);

  async play(inputs: number): Promise<void> {
    const broker = await this.openBroker();
    const queues = watchQueues(broker);
    const bystander = new Bystander(broker, this.onFault);
    for (let played = 0; played < inputs && this.faults.length === 0; played += CROWD) {
      const startMs = performance.now();
      await this.playCrowd(broker, bystander, Math.min(CROWD, inputs - played));
      if (performance.now() - startMs > CROWD_LIMIT_MS) this.onFault(`${CROWD} inputs took over ${CROWD_LIMIT_MS} ms`);
    }
    bystander.client.hangUp('reset');
    await this.engine.idle();
    // Deleting is the way to see the budget come back, and not deleting the way to see a close cancel the timers.
    if (this.random.percent(70)) await this.checkMemoryComesBack(broker, queues);
    await broker.close();
    if (this.clock.pendingTimers > 0) this.onFault(`${this.clock.pendingTimers} timers outlived the broker`);
  }

  private async openBroker(): Promise<Broker> {
    const { clock, engine, random } = this;
    const starved = random.percent(STARVED_PERCENT);
    this.tally.count('Brokers', starved ? 'starved of memory' : 'with ample memory');
    if (starved) engine.readDelayTurns = random.below(3);
    const settings = { ...DEFAULT_SETTINGS, ...LIMITS, ...(starved && { memory: STARVED_MEMORY }) };
    const error = (fields: object, message: string) => this.onFault(`the broker logged: ${message} ${inspect(fields)}`);
    const clocks = { message: clock, monotonic: clock };
    const broker = await Broker.open({ engine, clocks, logger: { ...silentLogger, error }, settings, gauges: [] });
    await provision(broker, {});
    return broker;
  }

  private async playCrowd(broker: Broker, bystander: Bystander, size: number): Promise<void> {
    const { random, engine } = this;
    const senders = Array.from({ length: size }, () => this.connect(broker, inputFrom(random, this.cast)));
    bystander.publish();
    const stayers = await this.feed(senders);
    bystander.publish();
    await engine.idle();
    await this.judge(stayers);

    for (const { client } of stayers) client.hangUp(random.pick(['end', 'reset']));
    await engine.idle();
    bystander.checkAndAck();
    for (const { input, client } of senders) if (!client.isGone) this.blame(input, 'the connection never went');
  }

  private connect(broker: Broker, input: Input): Sender {
    const { tally } = this;
    tally.count('Inputs', input.kind);
    const client = new Client(broker, input.frameMax, {
      onMethod: (method) => tally.countMethod(method),
      onProperties: (properties) => tally.countProperties(properties),
      onFault: (fault) => this.blame(input, fault),
    });
    return { input, client };
  }

  /** Returns those that wait for the answers. The others hang up while the broker is still at work for them. */
  private async feed(senders: Sender[]): Promise<Sender[]> {
    const { random } = this;
    const stayers: Sender[] = [];
    const feeding = senders.map((sender) => ({ sender, chunks: chunksOf(sender.input.bytes, random) }));
    // A stream flows only from the next tick, and would hand over what came earlier out of turn.
    await nextTurn();
    while (feeding.length > 0) {
      const index = random.below(feeding.length);
      const { sender, chunks } = feeding[index] as (typeof feeding)[number];
      const chunk = chunks.shift();
      if (chunk) {
        sender.client.send(chunk);
        if (chunk.length > 8 && random.percent(10)) await nextTurn();
        continue;
      }
      feeding.splice(index, 1);
      if (random.percent(92)) {
        stayers.push(sender);
      } else {
        sender.client.hangUp(random.pick(['end', 'reset']));
        this.tally.count('Endings', 'the client did not wait');
      }
    }
    return stayers;
  }

  private async judge(senders: Sender[]): Promise<void> {
    const rightEndings = senders.map(({ input, client }): readonly Ending[] => {
      if (!input.mistake || client.ending !== 'open') return input.endings;
      const [, ending, ...frames] = input.mistake;
      for (const chunk of chunksOf(Buffer.concat(frames), this.random)) client.send(chunk);
      return [ending];
    });
    await this.engine.idle();
    const early = senders.map(({ client }) => client.ending);
    await this.advance(this.random.percent(5) ? 60_000 : CLOSING_MS);

    for (const [index, { input, client }] of senders.entries()) {
      const right = rightEndings[index] as Ending[];
      // Before the login a drop comes late. Later, it is what a silent client's heartbeats earn it.
      const ending = early[index] === 'open' && !right.includes('open') ? client.ending : (early[index] as Ending);
      this.tally.count('Endings', String(ending));
      if (!right.includes(ending)) this.blame(input, `it ended with ${ending}, not ${right.join(' or ')}`);
      if (typeof early[index] === 'number' && !client.isGone) this.blame(input, 'it was closed, and never dropped');
    }
  }

  /** In one leap, as after a pause: the timers that are due run together, and each sets off its work. */
  private async advance(ms: number): Promise<void> {
    await this.clock.advance(ms, async () => {});
    await this.engine.idle();
  }

  private async checkMemoryComesBack(broker: Broker, queues: Set<Queue>): Promise<void> {
    for (const queue of queues) broker.vhost('/').rules.deleteQueue(queue, { ifUnused: false, ifEmpty: false });
    await this.engine.idle();
    const { heldBytes, entries } = broker.store.budget;
    const windowEntries = entries.inWindows + entries.taken;
    if (heldBytes === 0 && windowEntries === 0) return;
    this.onFault(`with no queue left, the budget holds ${heldBytes} bytes and ${windowEntries} entries`);
  }

  private blame({ kind, bytes, mistake }: Input, fault: string): void {
    this.onFault(`${fault}\n${kind}${mistake ? ` (${mistake[0]})` : ''}: ${bytes.toString('hex', 0, 1000)}`);
  }
}

/** Mutations and the broker both make up names, so the queues are noted as they are declared. */
function watchQueues(broker: Broker): Set<Queue> {
  const queues = new Set<Queue>();
  const { rules } = broker.vhost('/');
  const declareQueue = rules.declareQueue.bind(rules);
  rules.declareQueue = (...parameters) => {
    const queue = declareQueue(...parameters);
    queues.add(queue);
    return queue;
  };
  return queues;
}
