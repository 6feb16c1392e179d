// Judges costly messages in a worker thread, because neither a pattern's match nor `JSON.parse` can take turns.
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
let asker: { readonly worker: Worker; resolve(answer: Answer): void; reject(error: Error): void } | undefined;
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
    const answer = await new Promise<Answer>((resolve, reject) => {
      asker = { worker, resolve, reject };
      worker.postMessage(question, [buffer]);
    });
    keepForAWhile(worker);
    return answer;
  });
}

function takeWorker(): Worker {
  clearTimeout(idle?.timer);
  const worker = idle?.worker ?? startWorker();
  idle = undefined;
  worker.ref();
  return worker;
}

function startWorker(): Worker {
  // The host's own flags, such as `--input-type`, could keep the worker from starting.
  const worker = new Worker(createRequire(import.meta.url).resolve('./judge-worker.cjs'), { execArgv: [] });
  let failure = new Error('the thread that judges messages has ended');
  worker.on('message', (answer: Answer) => asker?.resolve(answer));
  worker.on('error', (error: Error) => {
    failure = error;
  });
  // A question that stayed open would hold up all later ones in the process.
  return worker.once('exit', () => {
    if (asker?.worker === worker) asker.reject(failure);
    if (idle?.worker !== worker) return;
    clearTimeout(idle.timer);
    idle = undefined;
  });
}

function keepForAWhile(worker: Worker): void {
  const end = (): void => {
    idle = undefined;
    void worker.terminate();
  };
  worker.unref();
  idle = { worker, timer: setTimeout(end, IDLE_MS).unref() };
}
