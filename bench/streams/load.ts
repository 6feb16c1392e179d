// The load generator: does the one job that it is given as JSON, and prints the result as JSON.

import { Session } from '../../src/cli/perf/session.ts';
import { parseAmqpUri } from '../../src/protocols/amqp091/client/uri.ts';
import { append } from './append.ts';
import type { Job } from './plan.ts';
import { replay, seek } from './read.ts';

const TIMEOUT_MS = 30_000;
const PROGRESS_EVERY_MS = 5000;

const job: Job = JSON.parse(process.argv[2] as string);
const session = new Session(parseAmqpUri(job.url), { stallTimeoutMs: TIMEOUT_MS });
const progress = setInterval(() => console.error(`        ${session.status()}`), PROGRESS_EVERY_MS);
try {
  console.log(JSON.stringify(await perform()));
} finally {
  clearInterval(progress);
  session.end();
}

function perform(): Promise<object> {
  switch (job.task) {
    case 'append':
      return append(session, job.stream, job.from, job.messages);
    case 'replay':
      return replay(session, job.stream, job.messages);
    case 'seek':
      return seek(session, job.stream, job.messages, job.checkpoints);
  }
}
