import type { Random } from '../../compat/differential/generator/random.ts';
import type { Ending } from './ending.ts';
import { methodFrame } from './frames.ts';
import { HANDSHAKE_MISTAKES, type Mistake, SESSION_MISTAKES } from './mistakes.ts';
import { mutated } from './mutations.ts';
import { endingByForm } from './referee.ts';
import { type Cast, FRAME_MAX, HANDSHAKE, HANDSHAKE_WITH_HEARTBEATS, sessionFrom } from './sessions.ts';

/** One connection's traffic. */
export interface Input {
  readonly kind: string;
  readonly bytes: Buffer;
  /** The endings that are right for `bytes`. */
  readonly endings: readonly Ending[];
  /** The largest frame that the client has agreed to. */
  readonly frameMax: number;
  /** Follows once the broker has come to rest, if the connection is still open. */
  readonly mistake?: Mistake | undefined;
}

/** A well-formed method can earn these, depending on what the broker holds at that moment. */
const BY_MEANING = [503, 504, 530, 540];
const ANY_ENDING: Ending[] = ['open', 'left', 'dropped', 'redirected', 403, 501, 505, ...BY_MEANING];
const CLOSE = methodFrame(0, 'connection.close', { replyCode: 200 });

function afterHandshake(kind: string, random: Random, frames: Buffer[], byForm: Ending): Input {
  const bytes = Buffer.concat((random.percent(20) ? HANDSHAKE_WITH_HEARTBEATS : HANDSHAKE).concat(frames));
  return { kind, bytes, endings: [byForm, ...BY_MEANING], frameMax: FRAME_MAX };
}

function session(random: Random, cast: Cast): Input {
  const frames = sessionFrom(random, cast);
  if (random.percent(60)) return afterHandshake('session', random, frames, 'open');
  return afterHandshake('session', random, [...frames, CLOSE], 'left');
}

function mutatedSession(random: Random, cast: Cast): Input {
  const frames = sessionFrom(random, cast);
  if (random.percent(40)) frames.push(CLOSE);
  const bytes = Buffer.concat(mutated(frames, random));
  return afterHandshake('mutated session', random, [bytes], endingByForm(bytes));
}

function sessionThenMistake(random: Random, cast: Cast): Input {
  const input = afterHandshake('session, then a mistake', random, sessionFrom(random, cast), 'open');
  return { ...input, mistake: random.pick(SESSION_MISTAKES) };
}

function mutatedHandshake(random: Random): Input {
  const bytes = Buffer.concat(mutated([...HANDSHAKE, methodFrame(1, 'channel.open'), CLOSE], random));
  return { kind: 'mutated handshake', bytes, endings: ANY_ENDING, frameMax: Infinity };
}

function handshakeMistake(random: Random): Input {
  const [, ending, ...frames] = random.pick(HANDSHAKE_MISTAKES) as Mistake;
  return { kind: 'handshake mistake', bytes: Buffer.concat(frames), endings: [ending], frameMax: FRAME_MAX };
}

const KINDS: [weight: number, make: (random: Random, cast: Cast) => Input][] = [
  [20, session],
  [52, mutatedSession],
  [13, sessionThenMistake],
  [12, mutatedHandshake],
  [3, handshakeMistake],
];

export const inputFrom = (random: Random, cast: Cast): Input => random.weighted(KINDS)(random, cast);

export function chunksOf(bytes: Buffer, random: Random): Buffer[] {
  const maxBytes = random.percent(3) && bytes.length < 1000 ? 4 : random.pick([bytes.length >> 2, 2 * bytes.length]);
  const chunks: Buffer[] = [];
  for (let start = 0; start < bytes.length; ) {
    const end = start + 1 + random.below(maxBytes);
    chunks.push(bytes.subarray(start, end));
    start = end;
  }
  return chunks;
}
