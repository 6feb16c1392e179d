import type { Properties } from '../../src/message/generated/properties.ts';
import type { Method } from '../../src/protocols/amqp091/codec/generated/protocol.ts';

type Heading = 'Brokers' | 'Inputs' | 'Endings' | 'Channels closed' | 'Work done';

const WORK = new Set(['basic.deliver', 'basic.get-ok', 'basic.return', 'basic.ack', 'basic.nack', 'tx.commit-ok']);

/** What a run came across, which shows how deep its inputs got. */
export class Tally {
  readonly counts: Record<Heading, Record<string, number>> = {
    Brokers: {},
    Inputs: {},
    Endings: {},
    'Channels closed': {},
    'Work done': {},
  };

  count(heading: Heading, name: string): void {
    const counts = this.counts[heading];
    counts[name] = (counts[name] ?? 0) + 1;
  }

  countMethod(method: Method): void {
    if (method.name === 'channel.close') this.count('Channels closed', String(method.replyCode));
    if (WORK.has(method.name)) this.count('Work done', method.name);
    if ('redelivered' in method && method.redelivered) this.count('Work done', 'redeliveries');
  }

  countProperties({ headers }: Properties): void {
    if (headers?.has('x-last-death-reason')) this.count('Work done', 'dead letters delivered');
  }

  toString(): string {
    const row = ([name, count]: [string, number]) => `${count.toLocaleString('en').padStart(12)}  ${name}`;
    return Object.entries(this.counts)
      .flatMap(([heading, counts]) => [heading, ...Object.entries(counts).sort().map(row)])
      .join('\n');
  }
}
