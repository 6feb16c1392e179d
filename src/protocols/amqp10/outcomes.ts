// Dispositions: those that answer a client's messages, and what a client's own mean.
import Denque from 'denque';
import type { Verdict } from '../../core/queue/verdict.ts';
import { headerOf } from '../../message/amqp10/annotations.ts';
import { composite, type Fields } from '../../message/amqp10/composite.ts';
import { amqp, textOf, type Value } from '../../message/amqp10/value.ts';
import type { Field, FieldTable } from '../../message/field.ts';
import { sessionError } from './errors.ts';
import { Role } from './frames.ts';

const [ACCEPTED, REJECTED, RELEASED] = [composite('accepted'), composite('rejected'), composite('released')];

/** Deliveries with consecutive ids that wait for their confirms. */
interface Run {
  readonly link: { readonly isClosed: boolean };
  readonly isRouted: boolean;
  firstId: number;
  count: number;
}

/** Turns a channel's confirms, which come in the order of the publishes, into dispositions. */
export class Outcomes {
  private readonly runs = new Denque<Run>();

  constructor(private readonly session: { send(performative: Value): void }) {}

  expect(link: Run['link'], deliveryId: number, isRouted: boolean): void {
    const last = this.runs.peekBack();
    if (last?.link === link && last.isRouted === isRouted && last.firstId + last.count === deliveryId) last.count++;
    else this.runs.push({ link, isRouted, firstId: deliveryId, count: 1 });
    // RabbitMQ answers at once, and a confirm would wait for those before it.
    if (!isRouted) this.send(deliveryId, 1, RELEASED);
  }

  confirm(confirmedCount: number, isAccepted: boolean): void {
    for (let left = confirmedCount; left > 0; ) {
      const run = this.runs.peekFront() as Run;
      const count = Math.min(left, run.count);
      if (run.isRouted && !run.link.isClosed) this.send(run.firstId, count, isAccepted ? ACCEPTED : REJECTED);
      left -= count;
      run.firstId += count;
      run.count -= count;
      if (run.count === 0) this.runs.shift();
    }
  }

  /** For a message that was not published. With no error, it is released. */
  refuse(deliveryId: number, error?: Value): void {
    this.send(deliveryId, 1, error ? composite('rejected', [error]) : RELEASED);
  }

  private send(firstId: number, count: number, outcome: Value): void {
    const last = count > 1 ? amqp.uint(firstId + count - 1) : null;
    const fields = [amqp.boolean(Role.receiver), amqp.uint(firstId), last, amqp.boolean(true), outcome];
    this.session.send(composite('disposition', fields));
  }
}

export function verdictOf(outcome: Fields | undefined): Verdict {
  switch (outcome?.name) {
    case 'accepted':
      return 'ack';
    case 'rejected':
      return 'reject';
    case 'released':
      return 'release';
    case 'modified': {
      const [hasFailed, isUndeliverable] = [outcome.boolean(0), outcome.boolean(1)];
      if (isUndeliverable) return hasFailed ? 'reject' : 'discard';
      return hasFailed ? 'requeue' : 'release';
    }
    default:
      throw sessionError('invalid-field', `a disposition needs an outcome, and has ${outcome?.name ?? 'none'}`);
  }
}

/** The annotations of a `modified` outcome, as headers. Those that mean something to the broker are left out. */
export function annotationsOf(outcome: Fields | undefined): FieldTable | undefined {
  if (outcome?.name !== 'modified') return undefined;
  const headers = new Map<string, Field>();
  for (const annotation of outcome.pairs(2)) {
    const key = textOf(annotation[0]);
    if (!key?.startsWith('x-')) throw sessionError('invalid-field', `the annotation '${key}' does not start with x-`);
    const header = headerOf(annotation);
    if (header?.[0] === key) headers.set(...header);
  }
  return headers.size > 0 ? headers : undefined;
}
