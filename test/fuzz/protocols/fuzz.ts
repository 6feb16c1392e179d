// Feeds generated and mutated sessions of any protocol to real connections, in memory.
import { Duplex } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Random } from '../../../compat/differential/generator/random.ts';
import type { AdapterName } from '../../../src/runtime/protocols.ts';
import { startManualBroker } from '../../support/manual-broker.ts';

type FuzzedBroker = Awaited<ReturnType<typeof startManualBroker>>;

export interface FuzzTarget {
  /** The server that gets the input. */
  readonly adapter: AdapterName | 'amqp';
  /** The frames of one client, from its login on. Most should be well formed, so that they reach the session. */
  session(random: Random): Buffer[];
  /** Fills in what a client learns from the broker. `output` is the start of what that has sent, as Latin-1. */
  adapt?(read: Buffer, output: string): Buffer;
  /** Does a well-behaved client's work, and throws if that fails. */
  probe(broker: FuzzedBroker): Promise<void>;
}

export const INPUTS_PER_ROUND = 1000;
const CLIENTS_AT_ONCE = 20;
const KEPT_OUTPUT_CHARS = 1024;
const network = {
  peerHost: '127.0.0.1',
  peerPort: 1,
  host: '127.0.0.1',
  port: 1,
  overWebSocket: false,
  tls: undefined,
};

function mutated(frame: Buffer, random: Random): Buffer {
  const at = random.between(0, frame.length);
  const [head, tail] = [frame.subarray(0, at), frame.subarray(at)];
  const noise = Buffer.from(
    Array.from({ length: random.between(1, 4) }, () => random.pick([0, 10, 13, 127, 128, 255, random.between(0, 255)])),
  );
  return Buffer.concat(
    random.pick([
      [head],
      [head, noise, tail],
      [head, noise, tail.subarray(noise.length)],
      [head, tail.subarray(random.between(1, 8))],
      [head, tail, tail],
    ]),
  );
}

/** One input is one client's whole session, with a few frames damaged, cut into reads at random. */
function readsOf(target: FuzzTarget, random: Random): Buffer[] {
  const frames = target.session(random);
  const bytes = Buffer.concat(
    frames.map((frame) => (random.between(0, frames.length) === 0 ? mutated(frame, random) : frame)),
  );
  const cuts = Array.from({ length: random.between(0, 3) }, () => random.between(0, bytes.length)).sort(
    (a, b) => a - b,
  );
  return [0, ...cuts].map((start, index) => bytes.subarray(start, cuts[index])).filter(({ length }) => length > 0);
}

/** Plays one seed on a broker of its own, and returns its faults. It never resolves if a connection hangs. */
export async function fuzzRound(target: FuzzTarget, seed: number, inputs = INPUTS_PER_ROUND): Promise<string[]> {
  const random = new Random(seed);
  const faults: string[] = [];
  const ignore = (): void => {};
  const error = ({ err }: { err?: Error }, message: string) => faults.push(`${message}: ${err?.stack ?? err}`);
  const logger = { debug: ignore, info: ignore, warn: ignore, error };
  const broker = await startManualBroker({
    logger,
    ...(target.adapter !== 'amqp' && { [`${target.adapter}Port`]: 0 }),
  });
  const server = target.adapter === 'amqp' ? broker.listeners.amqp : broker.listeners.adapters.get(target.adapter);

  const play = async (reads: Buffer[], number: number): Promise<void> => {
    let output = '';
    const write = (chunk: Buffer, _encoding: string, done: () => void): void => {
      if (output.length < KEPT_OUTPUT_CHARS) output += chunk.toString('latin1', 0, KEPT_OUTPUT_CHARS);
      done();
    };
    const socket = new Duplex({ read: ignore, write });
    const connection = server?.accept(socket, { name: `client ${number}`, isLoopback: true, network });
    for (const read of reads) {
      socket.push(target.adapt?.(read, output) ?? read);
      await nextTurn();
    }
    await nextTurn();
    socket.destroy();
    await connection?.gone;
  };
  try {
    for (let played = 0; played < inputs; played += CLIENTS_AT_ONCE) {
      const batch = Array.from({ length: Math.min(CLIENTS_AT_ONCE, inputs - played) }, () => readsOf(target, random));
      await Promise.all(batch.map((reads, index) => play(reads, played + index)));
      await broker.advance(random.pick([0, 0, 1000]));
    }
    const left = broker.broker.clients.remoteSessions.length;
    if (left > 0) faults.push(`${left} sessions have outlived their sockets`);
    await target.probe(broker).catch((thrown) => faults.push(`A well-behaved client failed: ${thrown}`));
  } finally {
    await broker.close();
  }
  return faults;
}
