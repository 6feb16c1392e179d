import assert from 'node:assert/strict';
import type { Version } from '../../../src/core/version/versions.ts';
import type { Content } from '../../../src/message/content.ts';
import { headersOf } from '../../../src/message/message.ts';
import { bodyOf } from '../body.ts';
import { identify, isMovedTo, QUEUES } from './topology.ts';

/** One message in one queue, or in the dead-letter queue by way of that one. */
export interface Copy {
  readonly name: string;
  readonly id: number;
  readonly queue: string;
  readonly size: number;
  readonly priority: number;
  readonly persistent: boolean;
  /** When the copy entered its queue, relative to the others. */
  rank: number;
  confirmed: boolean;
  deliveredFromQueue: boolean;
  /** Whether a job has moved it out of its queue, and whether that is known to be stored. */
  move?: 'made' | 'synced' | undefined;
  /** `leaving` means removed, but perhaps not yet synced. */
  fate: 'kept' | 'leaving' | 'gone';
  /** The commit that is removing the copy, if nothing else is. */
  ackedIn: Commit | undefined;
}

export function newCopy(
  { id, size, priority, persistent }: Pick<Copy, 'id' | 'size' | 'priority' | 'persistent'>,
  queue: string,
): Copy {
  const state = { rank: 0, confirmed: false, deliveredFromQueue: false, fate: 'kept', ackedIn: undefined } as const;
  return { name: `${id}@${queue}`, id, queue, size, priority, persistent, ...state };
}

/** A transaction whose commit was asked for, or an import. */
export interface Commit {
  readonly published: Copy[];
  readonly acked: Copy[];
}

export interface BrowsedMessage {
  readonly queue: string;
  readonly content: Content;
  readonly redelivered: boolean;
}

/** Tracks the guarantees given to clients, and checks the broker against them. */
export class Model {
  readonly copies = new Map<string, Copy>();
  /** The names of all the copies that were ever persistent in a durable queue. */
  private readonly owedOnce = new Set<string>();
  private commits: Commit[] = [];
  private readonly lastFirstDelivery = new Map<string, number>();
  private ranks = 0;

  constructor(private readonly version: Version) {}

  enqueue(copies: Copy[]): void {
    for (const copy of copies) {
      this.copies.set(copy.name, Object.assign(copy, { rank: ++this.ranks }));
      if (isOwed(copy)) this.owedOnce.add(copy.name);
    }
  }

  /** What is in the queue that it was published to, with the messages that consumers hold. */
  keptIn(queue: string): Copy[] {
    return [...this.copies.values()].filter((copy) => copy.queue === queue && copy.fate === 'kept' && !copy.move);
  }

  remove(copy: Copy, ackedIn?: Commit): void {
    copy.ackedIn = copy.fate === 'kept' ? ackedIn : undefined;
    if (copy.fate === 'kept') copy.fate = 'leaving';
  }

  commit(commit: Commit): void {
    this.enqueue(commit.published);
    for (const copy of commit.acked) this.remove(copy, commit);
    this.commits.push(commit);
  }

  /** Call the result when a reply has said that everything up to now is synced. */
  barrier(): () => void {
    const copies = [...this.copies.values()];
    const leaving = copies.filter((copy) => copy.fate === 'leaving');
    return () => {
      for (const copy of copies) copy.confirmed ||= !QUEUES[copy.queue].filledByJobs;
      for (const copy of leaving) copy.fate = 'gone';
    };
  }

  /** Checks a delivery made while the broker runs. */
  deliver(seen: BrowsedMessage): Copy {
    const copy = this.recognise(seen);
    assert.equal(copy.fate, 'kept', `${copy.name} was delivered after it was removed`);
    if (!seen.redelivered) this.checkOrder(copy, seen, this.lastFirstDelivery);
    if (seen.queue === copy.queue) copy.deliveredFromQueue = true;
    return copy;
  }

  /** Checks all that a recovered store holds, and from then on expects exactly that. */
  recover(everything: BrowsedMessage[]): void {
    const found = new Set<Copy>();
    const lastRanks = new Map<string, number>();
    for (const seen of everything) {
      const copy = this.recognise(seen);
      assert(!found.has(copy), `${copy.name} is in two places`);
      assert(mayOutliveRestart(copy), `${copy.name} is transient, and came back`);
      assert.notEqual(copy.fate, 'gone', `${copy.name} came back after its removal was synced`);
      this.checkOrder(copy, seen, lastRanks);
      assert(isMovedTo(seen.queue) || copy.move !== 'synced', `${copy.name} is back where a job took it from`);
      copy.move = isMovedTo(seen.queue) ? 'synced' : undefined;
      found.add(copy);
    }
    for (const copy of this.copies.values()) {
      assert(found.has(copy) || !(copy.confirmed && isOwed(copy)), `${copy.name} was confirmed, and is lost`);
    }
    for (const commit of this.commits) checkAllOrNothing(commit, found);

    for (const copy of this.copies.values()) {
      if (found.has(copy)) Object.assign(copy, { confirmed: true, fate: 'kept', ackedIn: undefined });
      else this.copies.delete(copy.name);
    }
    this.commits = [];
    this.lastFirstDelivery.clear();
  }

  /** Call after `recover`. Once damage is reported, messages may be missing or reappear, but none may be altered. */
  checkDamaged(everything: BrowsedMessage[], wasReported: boolean): void {
    const found = everything.map(({ queue, content }) => identify(content, queue));
    for (const { name, body } of found) {
      assert(body.equals(bodyOf(Number.parseInt(name, 10), body.length - 8)), `damage has changed ${name}`);
    }
    if (wasReported) return;
    const names = new Set(found.map(({ name }) => name));
    for (const copy of this.copies.values())
      assert(names.has(copy.name) || !isOwed(copy), `${copy.name} was lost in silence`);
    for (const name of names) assert(this.copies.has(name) || !this.owedOnce.has(name), `${name} came back in silence`);
  }

  private recognise({ queue, content, redelivered }: BrowsedMessage): Copy {
    const { name, body, hasDied } = identify(content, queue);
    const copy = this.copies.get(name);
    assert(copy, `${name}, found in ${queue}, was invented`);
    assert(body.equals(bodyOf(copy.id, copy.size)), `${name} has another body than it was given`);
    // A release from delay is not waited for, so a crash can undo it, and with it the record of a delivery.
    const isMarked = redelivered || hasDied || isMovedTo(queue) || QUEUES[queue].delayed;
    assert(isMarked || !copy.deliveredFromQueue, `${name} was delivered before, and is not marked so`);
    return copy;
  }

  private checkOrder(copy: Copy, { queue: foundIn, content }: BrowsedMessage, lastRanks: Map<string, number>): void {
    const { delayed, filledByJobs, levelOf } = QUEUES[copy.queue];
    // A quorum queue delivers returned messages in the order of their return.
    const wasReturned = ['x-delivery-count', 'x-acquired-count'].some((name) => headersOf(content).has(name));
    if (identify(content, foundIn).hasDied || delayed || filledByJobs || wasReturned || isMovedTo(foundIn)) return;
    const orderKey = `${foundIn}/${levelOf?.(copy.priority, this.version)}`;
    assert(copy.rank > (lastRanks.get(orderKey) ?? 0), `${copy.name} was overtaken`);
    lastRanks.set(orderKey, copy.rank);
  }
}

function mayOutliveRestart({ queue, persistent }: Copy): boolean {
  const { transient, keepsEveryMode, delayed } = QUEUES[queue];
  return !transient && (persistent || !!keepsEveryMode || !!delayed);
}

/** A transient message is never guaranteed, even in a quorum queue, because its dead-letter queue would not keep it. */
function isOwed({ queue, persistent, fate }: Copy): boolean {
  return persistent && !QUEUES[queue].transient && fate === 'kept';
}

function checkAllOrNothing(commit: Commit, found: Set<Copy>): void {
  const publishes = commit.published.filter(isOwed).map((copy) => found.has(copy));
  const wasSurelyThere = (copy: Copy) => copy.confirmed && copy.ackedIn === commit && isOwed({ ...copy, fate: 'kept' });
  const acks = commit.acked.filter(wasSurelyThere).map((copy) => !found.has(copy));
  assert(new Set([...publishes, ...acks]).size <= 1, `a transaction was torn: publishes ${publishes}, acks ${acks}`);
}
