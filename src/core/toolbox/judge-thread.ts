// Judges costly messages in a worker thread, because neither a pattern's match nor `JSON.parse` can take turns.
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { Sequence } from '../../runtime/one-at-a-time.ts';
import { clearTimeout, setTimeout } from '../../runtime/real-time.ts';
import type { Judged, Subject } from './fields.ts';
import type { Criteria, Judgement } from './judge.ts';

const IDLE_MS = 2000;

export interface Question {
  readonly criteria: Criteria;
  readonly found: Judged;
  readonly nowMs: number;
}

/** `units` is the work that it took, by which a page of a search ends. */
export interface Answer extends Judgement {
  readonly units: number;
}

// The brokers of a process share one thread, as they share libuv's, so only one parsed body is in memory at a time.
const questions = new Sequence();
let idle: { readonly worker: Worker; readonly timer: NodeJS.Timeout } | undefined;

/** `beforeStart` may throw, for a question whose answer is no longer wanted after its wait. */
export function judgeInThread(criteria: Criteria, subject: Subject, beforeStart: () => void): Promise<Answer> {
  return questions.run(async () => {
    beforeStart();
    const { state, deliveryCount, message } = subject.found;
    const { exchange, routingKey, arrivedAtMs, bodyOffset } = message;
    const { buffer } = new Uint8Array(message.bytes);
    const sent = { exchange, routingKey, arrivedAtMs, bodyOffset, bytes: Buffer.from(buffer) };
    const question: Question = { criteria, found: { state, deliveryCount, message: sent }, nowMs: subject.nowMs };
    const worker = takeWorker();
    worker.postMessage(question, [buffer]);
    // This rejects if the worker fails, which also ends it.
    const [answer] = await once(worker, 'message');
    keepForAWhile(worker);
    return answer;
  });
}

function takeWorker(): Worker {
  clearTimeout(idle?.timer);
  // The host's own flags, such as `--input-type`, could keep the worker from starting.
  const worker =
    idle?.worker ?? new Worker(createRequire(import.meta.url).resolve('./judge-worker.cjs'), { execArgv: [] });
  idle = undefined;
  worker.ref();
  return worker;
}

function keepForAWhile(worker: Worker): void {
  const end = (): void => {
    idle = undefined;
    void worker.terminate();
  };
  worker.unref();
  idle = { worker, timer: setTimeout(end, IDLE_MS).unref() };
}
