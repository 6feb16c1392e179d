import assert from 'node:assert/strict';
import { bodyOf, idOf } from '../body.ts';
import type { Random } from '../random.ts';
import type { Run } from '../run.ts';
import type { MqttClient } from './clients.ts';
import type { Server } from './server.ts';

const TOPICS = ['state/a', 'state/b', 'state/c'];

interface Write {
  readonly id: number;
  /** Undefined for an empty message, which removes the retained one. */
  readonly size: number | undefined;
}

const NOTHING: Write = { id: 0, size: undefined };
const payloadOf = ({ id, size }: Write) => (size === undefined ? Buffer.alloc(0) : bodyOf(id, size));

/** Tracks the retained messages of one publisher: each topic has the last that was confirmed, or a later one. */
export class Retained {
  private readonly candidates = new Map(TOPICS.map((topic) => [topic, [NOTHING]]));
  private lastId = 0;

  publish(client: MqttClient, random: Random): void {
    const topic = random.pick(TOPICS);
    const write = { id: ++this.lastId, size: random.pick([undefined, 20, 20, 9000]) };
    this.candidates.get(topic)?.push(write);
    client.retain(write.id, topic, payloadOf(write));
  }

  confirm(id: number): void {
    for (const writes of this.candidates.values())
      writes.splice(
        0,
        Math.max(
          0,
          writes.findIndex((write) => write.id === id),
        ),
      );
  }

  /** Checks what a new subscriber gets from a recovered store, and from then on expects exactly that. */
  async recover(run: Run, server: Server): Promise<void> {
    const subscriber = server.mqtt('/');
    subscriber.subscribe('state/#');
    await run.rest();
    for (const [topic, writes] of this.candidates) {
      const payload = subscriber.retained.get(topic) ?? payloadOf(NOTHING);
      const found = writes.find((write) => payloadOf(write).equals(payload));
      assert(found, `${topic} has retained ${idOf(payload) || 'nothing'}, and ${writes[0].id} was confirmed`);
      this.candidates.set(topic, [found]);
    }
  }
}
