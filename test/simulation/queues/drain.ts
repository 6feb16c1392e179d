// What the simulation checks on a copy of a recovered store.
import assert from 'node:assert/strict';
import type { Content } from '../../../src/message/content.ts';
import { segmentPartOf, VhostKeys } from '../../../src/storage/format/keys.ts';
import { Actor } from '../actor.ts';
import type { Run } from '../run.ts';
import type { BrowsedMessage } from './model.ts';
import { ALL_QUEUES, MAX_DELAY_MS, QUEUES, SOMETIMES_BOUND } from './topology.ts';

const MAX_RETRY_MS = 180_000;
const DURABLE_QUEUES = ALL_QUEUES.filter((name) => !QUEUES[name]?.transient);

/** The head of a queue must expire on time without client activity. Browsing does not trigger expiry. */
export async function checkExpiry(run: Run): Promise<void> {
  const { broker, wall } = run;
  const dueMs = wall.nowMs();
  await run.wait(1000);
  for (const name of DURABLE_QUEUES.filter((queue) => !QUEUES[queue]?.levelOf)) {
    for await (const { state, expiresAtMs = Infinity } of broker.vhost('/').queues.get(name)?.browse(0) ?? []) {
      if (state !== 'ready') continue;
      assert(expiresAtMs > dueMs, `the head of ${name} is overdue`);
      break;
    }
  }
}

/** Removes every message. `onMiscount` is called for each wrong message count. */
export async function drain(run: Run, onMiscount: (text: string) => void = assert.fail) {
  const { broker } = run;
  const sightings: BrowsedMessage[] = [];
  let [queue, left, isEmpty] = ['', 0, false];
  const actor = new Actor(run, (method, content) => {
    if (method.name === 'queue.declare-ok') left = method.messageCount;
    isEmpty = method.name === 'basic.get-empty';
    // A message can expire as soon as the one before it is taken.
    const isExact = !QUEUES[queue]?.mixedTtls && !QUEUES[queue]?.arguments?.['x-message-ttl'];
    if (isEmpty && isExact && left !== 0) onMiscount(`${queue} counted messages that it did not have`);
    if (method.name !== 'basic.get-ok') return;
    if (isExact && method.messageCount !== --left) onMiscount(`${queue} miscounts`);
    sightings.push({ queue, content: content as Content, redelivered: method.redelivered });
  });
  for (queue of DURABLE_QUEUES) {
    if (QUEUES[queue]?.delayed || broker.vhost('/').queues.get(queue)?.settings.retryDelay)
      await run.jumpPastLatest(MAX_DELAY_MS);
    if (queue === 'dead') {
      await actor.do('queue.bind', { queue, exchange: SOMETIMES_BOUND.source, routingKey: SOMETIMES_BOUND.routingKey });
      await run.jumpPastLatest(MAX_RETRY_MS);
    }
    await actor.do('queue.declare', { queue, passive: true });
    while (!isEmpty) await actor.do('basic.get', { queue, noAck: true });
  }
  actor.close();
  await run.rest();
  return sightings;
}

/** The broker must have been drained. */
export function checkNothingIsLeft({ broker, disk }: Run): void {
  const keys = new VhostKeys(1);
  const isIn = (key: Buffer, area: 'bodies' | 'messages' | 'releases') =>
    key.compare(keys.area(area).gte) >= 0 && key.compare(keys.area(area).lt) < 0;
  const litter = disk.keys.filter(
    (key) => isIn(key, 'bodies') || isIn(key, 'releases') || (isIn(key, 'messages') && segmentPartOf(key)),
  );
  assert.deepEqual(litter, [], 'records are left of messages that are gone');
  const { heldBytes, entries } = broker.store.budget;
  const { inWindows, activeWindows, segments, taken } = entries;
  assert.deepEqual([heldBytes, inWindows, activeWindows, segments, taken], [0, 0, 0, 0, 0], 'memory is still booked');
}
