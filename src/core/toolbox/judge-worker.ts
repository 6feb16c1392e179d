// The program of the thread that `judgeInThread` asks.
import { parentPort } from 'node:worker_threads';
import { Subject } from './fields.ts';
import { type Judge, judgeFor } from './judge.ts';
import type { Answer, Question } from './judge-thread.ts';

let latest: { readonly key: string; readonly judge: Judge } | undefined;

parentPort?.on('message', async ({ criteria, found, nowMs }: Question) => {
  const key = JSON.stringify(criteria);
  if (latest?.key !== key) latest = { key, judge: await judgeFor(criteria) };
  // A `Buffer` arrives as a plain `Uint8Array`.
  const message = { ...found.message, bytes: Buffer.from(found.message.bytes.buffer) };
  const subject = new Subject({ ...found, message }, nowMs);
  const answer: Answer = { ...latest.judge(subject), units: subject.units };
  parentPort?.postMessage(answer);
});
