import { connect } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { connectRhea } from '../../../compat/protocols/amqp10/client.ts';
import {
  BEGIN,
  FrameReader,
  frame,
  openFrames,
  type Received,
  saslFrames,
} from '../../../compat/protocols/amqp10/wire.ts';
import { PASSWORD } from '../../support/operated.ts';

export const QUORUM = { arguments: { 'x-queue-type': 'quorum' } };

const portOf = ({ url }: { url: string }) => Number(new URL(url).port);

export const as = (username: string) => ({ username, password: PASSWORD });

export async function rheaFor(broker: { url: string }, options = {}) {
  const client = await connectRhea(portOf(broker), options);
  onTestFinished(() => void client.connection.socket?.destroy?.());
  return client;
}

/** A client that has begun a session, and writes what it is given. */
export function wireFor(broker: { url: string }, open = {}) {
  const socket = connect(portOf(broker), '127.0.0.1').on('error', () => {});
  const reader = new FrameReader();
  const frames: Received[] = [];
  onTestFinished(() => void socket.destroy());
  socket.on('data', (chunk) => frames.push(...reader.push(chunk)));
  const write = (...given: Buffer[]) => socket.write(Buffer.concat(given));
  write(...saslFrames(), ...openFrames(open), frame('begin', BEGIN));
  const all = (name: string | undefined) => frames.filter(({ performative }) => performative?.name === name);
  /** Waits for a frame of this kind, and forgets all up to it. */
  async function next(name: string) {
    await expect.poll(() => all(name).length, { interval: 2, timeout: 10_000 }).toBeGreaterThan(0);
    const found = all(name)[0];
    frames.splice(0, frames.indexOf(found) + 1);
    return Object.assign(found.performative, { payload: found.payload });
  }
  const errorIn = async (name: 'detach' | 'end' | 'close') => {
    const error = (await next(name)).composite(name === 'detach' ? 2 : 0);
    return `${error.text(0)}: ${error.text(1)}`;
  };
  return { socket, write, all, next, errorIn };
}
