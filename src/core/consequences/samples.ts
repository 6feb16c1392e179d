// An answer counts everything, and names only a few, so that its size does not grow with the vhost's.
import { Queue } from '../queue/queue.ts';
import type { Exchange } from '../vhost/exchange.ts';
import type { Groups, Link, Sample, Subject } from './answers.ts';

const MAX_ITEMS = 20;

export function sampleOf<Item>(all: readonly Item[] = []): Sample<Item> {
  return { count: all.length, items: all.slice(0, MAX_ITEMS) };
}

export function addTo<Item>(sample: Sample<Item>, item: Item): void {
  if (sample.count++ < MAX_ITEMS) sample.items.push(item);
}

export function subjectFor(thing: Queue | Exchange): Subject {
  return { kind: thing instanceof Queue ? 'queue' : 'exchange', name: thing.name };
}

/** A parameter's value is left out, because it may hold passwords. */
export function linkSampleOf(parameters: Link[]): Sample<Link> {
  return sampleOf(parameters.map(({ vhost, component, name }) => ({ vhost, component, name })));
}

/** Collects subjects by what they have in common. */
export class Grouping<Common extends object> {
  private readonly byKey = new Map<string, Common & Sample<Subject>>();

  /** The largest come first. */
  get groups(): Groups<Common> {
    return sampleOf([...this.byKey.values()].sort((a, b) => b.count - a.count));
  }

  add(common: Common, subject: Subject): void {
    const key = JSON.stringify(common);
    const group = this.byKey.get(key) ?? { ...common, ...sampleOf<Subject>() };
    this.byKey.set(key, group);
    addTo(group, subject);
  }
}
