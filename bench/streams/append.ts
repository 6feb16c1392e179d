import { setTimeout as sleep } from 'node:timers/promises';
import { PublishRing } from '../../src/cli/perf/publish-ring.ts';
import { Publisher } from '../../src/cli/perf/publisher.ts';
import { Route } from '../../src/cli/perf/route.ts';
import type { Session } from '../../src/cli/perf/session.ts';
import { type AppendResult, type Checkpoint, TRAFFIC } from './plan.ts';

/** Numbers its messages from `first`, so that each body starts with its offset. */
class ContinuedRing extends PublishRing {
  constructor(
    stream: string,
    frameMax: number,
    private readonly first: number,
  ) {
    super(new Route(stream, TRAFFIC), TRAFFIC, frameMax);
  }

  override contiguousFrom(published: number): number {
    return super.contiguousFrom(this.first + published);
  }

  override take(published: number, count: number): Buffer {
    return super.take(this.first + published, count);
  }
}

/** Publishes the messages between two offsets, until the last is confirmed. */
export async function append(session: Session, stream: string, from: number, to: number): Promise<AppendResult> {
  const connection = await session.connect();
  await connection.call({ name: 'confirm.select', nowait: false }, 'confirm.select-ok');
  const count = to - from;
  let second = await startOfNextSecond();
  const checkpoints: Checkpoint[] = [{ second, confirmed: from }];
  let confirmed = 0;
  const publisher: Publisher = new Publisher(connection, new ContinuedRing(stream, connection.frameMax, from), () => {
    while (second < Math.floor(Date.now() / 1000)) checkpoints.push({ second: ++second, confirmed: from + confirmed });
    confirmed = publisher.confirmed;
    publisher.publishUpTo(Math.min(count, confirmed + TRAFFIC.window));
    session.check();
  });
  session.status = () => `${from + confirmed} of ${to} confirmed`;

  const startMs = performance.now();
  publisher.afterRead();
  await session.until(() => confirmed === count);
  const seconds = (performance.now() - startMs) / 1000;
  await connection.close();
  // A seek needs a time that has messages after it, so the last checkpoints are dropped.
  return { seconds, checkpoints: checkpoints.filter((checkpoint) => checkpoint.confirmed + TRAFFIC.window < to) };
}

/** Waits for a new second, so that timestamps separate these messages from those of an earlier append. */
async function startOfNextSecond(): Promise<number> {
  const second = Math.floor(Date.now() / 1000) + 1;
  while (Date.now() < 1000 * second) await sleep(1000 * second - Date.now());
  return second;
}
