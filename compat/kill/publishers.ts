// Three clients that publish numbered persistent messages until the broker is killed.
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { connect } from 'amqplib';
import { Program, PYTHON, run } from '../program.ts';

export const EXCHANGE = 'orders';

const MESSAGE_LIMIT = 500_000;
const AMQPLIB_IN_FLIGHT = 50;
const AMQP_PUBLISH_BATCH = 100;

interface Traffic {
  /** The bodies that the broker has confirmed so far. */
  confirmed(): string[];
  /** Settles when publishing has stopped, and rejects with the cause unless the limit was reached. */
  stopped: Promise<unknown>;
}

export type Publisher = (url: string, label: string) => Traffic;

/** Returns a function that publishes one persistent message and waits for its confirm. */
async function confirmingSender(url: string): Promise<(body: string) => Promise<unknown>> {
  const connection = await connect(url, { noDelay: true });
  connection.on('error', () => {}); // The publishes in flight are rejected too.
  const channel = await connection.createConfirmChannel();
  return promisify((body: string, done: (error: unknown) => void) => {
    channel.publish(EXCHANGE, '', Buffer.from(body), { persistent: true }, done);
  });
}

const withAmqplib: Publisher = (url, label) => {
  const confirmed: string[] = [];
  let next = 0;
  const stopped = confirmingSender(url).then((send) => {
    const keepOneInFlight = async () => {
      while (next < MESSAGE_LIMIT) {
        const number = next++;
        // A few bodies span several frames, and several of LevelDB's log blocks.
        const body = `${label} ${number};`.repeat(number % 1000 === 0 ? 10_000 : 1);
        await send(body);
        confirmed.push(body);
      }
    };
    return Promise.all(Array.from({ length: AMQPLIB_IN_FLIGHT }, keepOneInFlight));
  });
  return { confirmed: () => confirmed, stopped };
};

const withPika: Publisher = (url, label) => {
  const script = fileURLToPath(new URL('publish_with_pika.py', import.meta.url));
  const pika = new Program([...PYTHON, script, url, EXCHANGE, label, String(MESSAGE_LIMIT)]);
  return {
    confirmed: () => pika.stdout.split('\n').slice(0, -1),
    stopped: pika.ended.then(({ ok, transcript }) => {
      if (!ok) throw new Error(transcript.split('\n').slice(-5).join('\n'));
    }),
  };
};

// amqp-publish asks for no confirms. Its clean exit means that the broker answered its close, and so had queued the
// batch, but AMQP does not promise that the batch was stored by then. Leveret commits in order, so the confirm of a
// later message to the same queue vouches for it.
const withAmqpPublish: Publisher = (url, label) => {
  const confirmed: string[] = [];
  const stopped = confirmingSender(url).then(async (send) => {
    for (let first = 0; first < MESSAGE_LIMIT; first += AMQP_PUBLISH_BATCH) {
      const lines = Array.from({ length: AMQP_PUBLISH_BATCH }, (_, offset) => `${label} ${first + offset}\n`);
      const { ok, transcript } = await run(
        ['amqp-publish', '--url', url, '--exchange', EXCHANGE, '--persistent', '--line-buffered'],
        { input: lines.join('') },
      );
      if (!ok) throw new Error(transcript);
      await send(`after ${label} ${first}`);
      confirmed.push(...lines);
    }
  });
  return { confirmed: () => confirmed, stopped };
};

export const slowPublishers: Record<string, Publisher> = { 'amqp-publish': withAmqpPublish, pika: withPika };
export const fastPublishers: Record<string, Publisher> = { amqplib: withAmqplib };
