// Counts that show whether programs did real work.
import { stringOf } from '../../src/message/field.ts';
import type { Received } from '../wire-client.ts';

export class Tally {
  private readonly counts = new Map<string, number>();

  add(what: string, count = 1): void {
    this.counts.set(what, this.get(what) + count);
  }

  get(what: string): number {
    return this.counts.get(what) ?? 0;
  }

  merge(other: Tally): void {
    for (const [what, count] of other.counts) this.add(what, count);
  }

  /** Returns the counts named `GROUP: KEY`, as pairs of key and count. */
  group(name: string): [string, number][] {
    const members = [...this.counts].filter(([what]) => what.startsWith(`${name}: `));
    return members.map(([what, count]): [string, number] => [what.slice(name.length + 2), count]).sort();
  }

  countArrival({ method, properties }: Received): void {
    if ('replyCode' in method) this.add(`reply code: ${method.replyCode}`);
    if (method.name === 'basic.return') this.add('returns');
    if (method.name === 'basic.ack' || method.name === 'basic.nack') this.add(`confirms: ${method.name}`);
    if (method.name !== 'basic.deliver' && method.name !== 'basic.get-ok') return;
    this.add('deliveries');
    const reason = stringOf(properties?.headers?.get('x-last-death-reason'));
    if (properties?.headers?.has('x-stream-offset')) this.add('deliveries from streams');
    if (method.redelivered) this.add('redeliveries');
    else if (reason) this.add(`dead letters: ${reason}`);
  }
}
