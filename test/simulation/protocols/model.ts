import assert from 'node:assert/strict';
import { bodyOf, idOf } from '../body.ts';
import { type Key, type Place, ROUTES } from './topology.ts';

export interface Sent {
  readonly id: number;
  readonly key: Key;
  readonly size: number;
  isConfirmed: boolean;
  /** `unsure` means that it may be in a queue or not: it was acknowledged, or its queue deleted, perhaps unsynced. */
  fate: 'kept' | 'unsure' | 'gone';
  /** The furthest queue of its route that it has reached. */
  queue: string | undefined;
}

/** A shovel sends again what it has not seen confirmed, so its messages may be there twice, and come back. */
const isShovelled = ({ key }: Sent) => ROUTES[key].length > 1;

/**
 * Tracks the guarantees given to clients that cannot know when the broker reads their frames: a confirmed message stays
 * until it is acknowledged, or until the queue that it is in is deleted.
 */
export class Model {
  private readonly messages = new Map<number, Sent>();
  private lastId = 0;

  add(key: Key, size: number): Sent {
    const sent: Sent = { id: ++this.lastId, key, size, isConfirmed: false, fate: 'kept', queue: undefined };
    this.messages.set(sent.id, sent);
    return sent;
  }

  confirm(id: number): void {
    (this.messages.get(id) as Sent).isConfirmed = true;
  }

  /** Checks a message that has arrived in a queue, or is delivered from one. */
  recognise(body: Buffer): Sent {
    const sent = this.messages.get(idOf(body));
    assert(sent, `message ${idOf(body)} was invented`);
    assert(body.equals(bodyOf(sent.id, sent.size)), `${nameOf(sent)} has another body than it was given`);
    assert.notEqual(sent.fate, 'gone', `${nameOf(sent)} is there, and should be gone for good`);
    return sent;
  }

  noteArrival(sent: Sent, queue: string): void {
    const queues = ROUTES[sent.key].map((place) => place.queue);
    assert(queues.includes(queue), `${nameOf(sent)} has strayed into ${queue}`);
    if (queues.indexOf(queue) > queues.indexOf(sent.queue as string)) sent.queue = queue;
  }

  /** Call the result once the removal is known to be synced. */
  remove(messages: Sent[]): () => void {
    for (const sent of messages) if (sent.fate === 'kept') sent.fate = 'unsure';
    return () => {
      for (const sent of messages) if (!isShovelled(sent)) sent.fate = 'gone';
    };
  }

  /** As `remove`, for all that is in these queues. */
  empty(places: Place[]): () => void {
    return this.remove([...this.messages.values()].filter((sent) => places.some(({ queue }) => queue === sent.queue)));
  }

  /** For a broker that has had the time to deliver everything, to consumers that acknowledge it. */
  checkAllDelivered(): void {
    for (const sent of this.messages.values())
      assert(!isOwed(sent), `${nameOf(sent)} was confirmed, and is never delivered`);
  }

  /** Checks all that a recovered store holds, and from then on expects exactly that. */
  recover(everything: { queue: string; body: Buffer }[]): void {
    const found = new Set<Sent>();
    for (const sent of this.messages.values()) sent.queue = undefined;
    for (const { queue, body } of everything) {
      const sent = this.recognise(body);
      assert(!found.has(sent) || isShovelled(sent), `${nameOf(sent)} is there twice`);
      this.noteArrival(sent, queue);
      found.add(sent);
    }
    for (const sent of this.messages.values()) {
      assert(found.has(sent) || !isOwed(sent), `${nameOf(sent)} was confirmed, and is lost`);
      if (found.has(sent)) Object.assign(sent, { isConfirmed: true, fate: 'kept' });
      else this.messages.delete(sent.id);
    }
  }
}

const isOwed = ({ isConfirmed, fate }: Sent) => isConfirmed && fate === 'kept';
export const nameOf = ({ id, key }: Sent) => `${id}@${key}`;
