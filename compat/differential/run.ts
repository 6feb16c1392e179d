// Runs one program on one broker, and records what its clients saw after each step.
import { methodSpecs } from '../../spec/spec.ts';
import { field, tableOf } from '../../src/message/field.ts';
import type { Method } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import type { Received, WireClient } from '../wire-client.ts';
import { Barrier } from './barrier.ts';
import { answerCloses, noteAccepted, noteDeliveries } from './bookkeeping.ts';
import { describeArrivals, describeReadings } from './observation.ts';
import { probeChannel } from './probe.ts';
import { type ChannelId, call, connectionOf, SERVER_NAMED, type Step } from './program.ts';
import { type Action, actionsFor } from './races.ts';
import { type Arrival, type Channel, type Queue, Session } from './session.ts';
import { show } from './show.ts';
import { Tally } from './tally.ts';
import type { Target } from './target.ts';

interface Observation {
  /** The index of the step. For the final drain, it is the program's length. */
  step: number;
  /** Only for display, because a delivery tag in it may differ between runs that agree. */
  sent: string;
  seen: string[];
}

export interface Trace {
  observations: Observation[];
  tally: Tally;
}

export interface RunOptions {
  /** Waits for more quiet rounds after each step. */
  careful?: boolean;
}

const CAREFUL_EXTRA_ROUNDS = 3;
const DRAIN_CHANNEL = 9;
const REPLAY_PREFETCH = 1000;
const FROM_FIRST = tableOf({ 'x-stream-offset': field.string('first') });
const METHOD_NAMES = new Set(methodSpecs.map(({ name }) => name));
const WITHOUT_EFFECT_ON_QUEUES = /^(exchange\.|queue\.(un)?bind|(tx|confirm)\.select|tx\.rollback)/;

export async function runProgram(target: Target, steps: Step[], { careful }: RunOptions = {}): Promise<Trace> {
  const session = new Session(target.url, target.version);
  const observer = await target.borrowObserver();
  const run = new Run(session, new Barrier(target, session, observer, careful ? CAREFUL_EXTRA_ROUNDS : 0));
  const finished = await run.play(steps);
  for (const client of session.connections.values()) await client.close().catch(() => client.socket.destroy());
  // An aborted run may have left unread answers on its observer connection.
  if (!finished) observer.socket.destroy();
  const cleaner = finished ? observer : await target.borrowObserver();
  await cleanUp(session, cleaner);
  target.returnObserver(cleaner);
  return run.trace;
}

async function cleanUp({ queues, exchanges, names }: Session, client: WireClient): Promise<void> {
  const channel = await probeChannel(client);
  for (const { name, owner } of queues.values()) {
    if (!owner) await client.call(channel, 'queue.delete', { queue: names.toWire(name) });
  }
  for (const name of exchanges) await client.call(channel, 'exchange.delete', { exchange: names.toWire(name) });
}

class Run {
  readonly trace: Trace = { observations: [], tally: new Tally() };
  private step = 0;
  private sent = '';

  constructor(
    private readonly session: Session,
    private readonly barrier: Barrier,
  ) {}

  /** If the broker hangs or disconnects, the run ends early, and that is recorded as an observation. */
  async play(steps: Step[]): Promise<boolean> {
    try {
      for (const step of steps) {
        let outcome = 'skipped';
        for (const action of actionsFor(this.session, step)) outcome = await this.perform(action);
        this.trace.tally.add(`steps: ${outcome}`);
        this.step++;
      }
      await this.drain();
      return true;
    } catch (error) {
      this.record([`the run broke off: ${error instanceof Error ? error.message : error}`]);
      this.trace.tally.add('broken runs');
      return false;
    }
  }

  /** Receives every message that is left in the queues. */
  private async drain(): Promise<void> {
    const { queues, channels } = this.session;
    const drainOn = (queue: Queue): ChannelId => `${queue.owner ?? 'a'}${DRAIN_CHANNEL}`;
    // Auto-delete queues would be deleted, with their messages, when their consumers' channels close.
    for (const queue of queues.values()) {
      for (let left = queue.autoDelete ? queue.ready : 0; left > 0; left--) {
        await this.perform(call(drainOn(queue), 'basic.get', { queue: queue.name, noAck: true }));
      }
    }
    for (const { id, isBusy } of channels.values()) {
      if (isBusy) await this.perform(call(id, 'channel.close', { replyCode: 200 }));
    }
    // Draining one queue can uncover expired messages, which are dead-lettered into another.
    const undrained = new Set(queues.values());
    const next = () => [...undrained].find(({ ready }) => ready > 0);
    for (let queue = next(); queue; queue = next()) {
      undrained.delete(queue);
      const fields = { queue: queue.name, consumerTag: `drain ${queue.name}`, noAck: true };
      await this.perform(call(drainOn(queue), 'basic.consume', fields));
    }
    // Streams are read last, so that they hold all their dead letters.
    for (const stream of [...queues.values()].filter((queue) => queue.stream)) {
      const fields = { queue: stream.name, consumerTag: `replay ${stream.name}`, arguments: FROM_FIRST };
      await this.perform(call(drainOn(stream), 'basic.qos', { prefetchCount: REPLAY_PREFETCH }));
      await this.perform(call(drainOn(stream), 'basic.consume', fields));
    }
  }

  private async perform(action: Action): Promise<'succeeded' | 'refused'> {
    const { session } = this;
    this.sent = `${action.on} ${show(action)}`;
    const channel = await session.channel(action.on);
    const touched = this.queuesTouchedBy(channel, action.method);
    await this.send(channel, action);
    if (channel.client.closed && channel.client.inbox.length === 0) throw new Error('the broker closed the socket');

    const arrivals = session.collect();
    const refused = answerCloses(session, arrivals);
    const reply = arrivals.find(({ on, method }) => on === action.on && method.name === `${action.method.name}-ok`);
    if (!refused) noteAccepted(session, channel, action.method, reply?.method);

    // Some queues learn of a close only when the channel's process ends. Reopening the channel waits for that.
    if (channel.isBusy && session.connections.has(connectionOf(channel.id))) await session.channel(channel.id);
    const readings = await this.barrier.settle(refused ? [...session.queues.values()] : touched);
    // A deleted queue cannot be probed, but its consumers are still due their cancellations.
    await Promise.all([...session.channels.values()].map((open) => this.awaitCancellations(open, arrivals)));
    const later = session.collect();
    answerCloses(session, later);
    arrivals.push(...later);
    noteDeliveries(session, arrivals);
    for (const [queue, reading] of readings) {
      if (typeof reading === 'string') session.queues.delete(queue.name);
      else queue.ready = reading.ready;
    }
    for (const arrival of arrivals) this.trace.tally.countArrival(arrival);
    this.record([...describeArrivals(session, arrivals), ...describeReadings(session, readings)]);
    return refused ? 'refused' : 'succeeded';
  }

  private async awaitCancellations(channel: Channel, early: Arrival[]): Promise<void> {
    const orphans = [...channel.consumers.values()].filter(
      ({ queue }) => this.session.queues.get(queue.name) !== queue,
    );
    const isCancel = ({ channel: number, method }: Received) =>
      number === channel.number && method.name === 'basic.cancel';
    const due = orphans.length - early.filter((arrival) => arrival.on === channel.id && isCancel(arrival)).length;
    await channel.client.until(() => channel.client.inbox.filter(isCancel).length >= due);
  }

  /** Sends the action, and waits until its channel has handled it. */
  private async send(channel: Channel, action: Action): Promise<void> {
    const { names } = this.session;
    const { client, number } = channel;
    const method = names.toWire(this.leavingNamesToBroker(channel, action.method));
    if (method.name === 'connection.close') {
      client.send(0, method.name, method);
      return client.until(() => client.closed || client.inbox.some((received) => received.channel === 0));
    }
    client.socket.cork();
    process.nextTick(() => client.socket.uncork());
    if (action.kind === 'publish')
      client.publish(number, names.toWire(action.method), action.body, names.toWire(action.properties));
    else client.send(number, method.name, method);

    const answered = METHOD_NAMES.has(`${method.name}-ok`) && !('nowait' in method && method.nowait);
    if (answered) return channel.awaitAny(`${method.name}-ok`, 'basic.get-empty');
    await channel.roundTrip();
    if (action.kind === 'publish' && channel.mode === 'confirm') await channel.awaitAny('basic.ack', 'basic.nack');
  }

  private leavingNamesToBroker(channel: Channel, method: Method): Method {
    if (method.name === 'queue.declare' && method.queue.startsWith(SERVER_NAMED)) {
      return method.passive || this.session.queues.has(method.queue) ? method : { ...method, queue: '' };
    }
    if (method.name === 'basic.consume' && method.consumerTag.startsWith(SERVER_NAMED)) {
      return channel.consumers.has(method.consumerTag) ? method : { ...method, consumerTag: '' };
    }
    return method;
  }

  private queuesTouchedBy(channel: Channel, method: Method): Queue[] {
    const all = [...this.session.queues.values()];
    if (WITHOUT_EFFECT_ON_QUEUES.test(method.name) || method.name === 'queue.declare') return [];
    if (method.name === 'basic.publish' || method.name === 'tx.commit' || method.name === 'connection.close')
      return all;
    const named = channel.queueNameIn(method);
    if (named !== undefined) return all.filter(({ name }) => name === named);
    return [...channel.unsettled, ...channel.consumers.values()].map(({ queue }) => queue);
  }

  private record(seen: string[]): void {
    this.trace.observations.push({ step: this.step, sent: this.sent, seen });
  }
}
