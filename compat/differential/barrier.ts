// Waits, without sleeping, until a step has had all its effects.
//
// In RabbitMQ each channel and queue is a process, and a step's effects travel from one to the next. A round goes
// through every queue that the step can reach and then through every channel that consumes from them, so each round
// pushes what is under way at least one hop further. Rounds repeat until enough of them in a row see nothing new.
import type { WireClient } from '../wire-client.ts';
import { probe, type Reading } from './probe.ts';
import type { Queue, Session } from './session.ts';
import type { Target } from './target.ts';

const MAX_ROUNDS = 500;

export class Barrier {
  constructor(
    private readonly target: Target,
    private readonly session: Session,
    private readonly observer: WireClient,
    private readonly extraRounds: number,
  ) {}

  /** Returns the final readings of these queues, and of all other queues if one of these dead-letters. */
  async settle(touched: Queue[]): Promise<Map<Queue, Reading>> {
    const all = [...this.session.queues.values()];
    const queues = touched.some((queue) => queue.deadLetters) ? all : all.filter((queue) => touched.includes(queue));
    const readings = new Map<Queue, Reading>();
    if (queues.length === 0) return readings;

    // A full queue passes a dead letter on with no change in its count, and a quorum queue takes a round to write it.
    const hiddenHops = queues.filter((queue) => queue.deadLetters).length > 1 ? 1 : 0;
    // A stream needs one round to write, and one for its readers to be notified and read.
    const streamRounds = queues.some((queue) => queue.stream) ? 2 : 0;
    const needed = 1 + hiddenHops + queues.filter((queue) => queue.quorum).length + streamRounds + this.extraRounds;
    let previous = '';
    for (let round = 0, quiet = 0; quiet < needed; round++) {
      if (round === MAX_ROUNDS) throw new Error(`the broker was still busy after ${MAX_ROUNDS} rounds`);
      const remaining = queues.filter((queue) => readings.get(queue) !== 'gone');
      if (round > 0 && remaining.some((queue) => queue.quorum)) await this.target.flushQuorumLog();
      if (round > 0 && remaining.some((queue) => queue.stream)) await this.target.awaitStreamWrite();
      await this.readQueues(remaining, readings);
      await this.flushConsumers(queues);
      const inboxes = [...this.session.connections.values()].map(({ inbox }) => inbox.length);
      const state = JSON.stringify([inboxes, ...readings.values()]);
      // An exclusive queue stays locked for a moment after its connection has gone.
      quiet = state === previous && ![...readings.values()].includes('locked') ? quiet + 1 : 0;
      previous = state;
    }
    return new Map(queues.map((queue) => [queue, readings.get(queue) ?? 'gone']));
  }

  private async readQueues(queues: Queue[], readings: Map<Queue, Reading>): Promise<void> {
    const readerOf = ({ owner }: Queue) => this.session.connections.get(owner ?? '') ?? this.observer;
    for (const client of new Set(queues.map(readerOf))) {
      const group = queues.filter((queue) => readerOf(queue) === client);
      const answers = await probe(client, this.session.names.toWire(group.map(({ name }) => name)));
      for (const [index, queue] of group.entries()) readings.set(queue, withoutLag(queue, answers[index] ?? 'gone'));
    }
  }

  private async flushConsumers(queues: Queue[]): Promise<void> {
    const consuming = [...this.session.channels.values()].filter((channel) =>
      queues.some((queue) => channel.consumesFrom(queue)),
    );
    await Promise.all(consuming.map((channel) => channel.roundTrip()));
  }
}

/** RabbitMQ counts a stream's messages only every few seconds. */
function withoutLag({ stream }: Queue, reading: Reading): Reading {
  return stream && typeof reading === 'object' ? { ...reading, ready: 0 } : reading;
}
