// The jobs of the load generator, and the settings that both brokers get.
import type { Traffic } from '../../src/cli/perf/workloads.ts';

/** Here the window limits unconfirmed messages. */
export const TRAFFIC: Traffic = { bodyBytes: 256, route: 'queue', window: 5000, durable: true };
export const PREFETCH = 5000;
/** The fewest deliveries that one ack covers. */
export const ACK_BATCH = 500;
export const SEEKS = 200;

/** At `second`, the messages before offset `confirmed` were confirmed, and at most a window more had been sent. */
export type Checkpoint = { second: number; confirmed: number };

/** `messages` is the size of the stream once the task is done. */
export type Task =
  | { task: 'append'; messages: number; from: number }
  | { task: 'replay'; messages: number }
  | { task: 'seek'; messages: number; checkpoints: Checkpoint[] };

export type Job = Task & { url: string; stream: string };

export interface AppendResult {
  seconds: number;
  checkpoints: Checkpoint[];
}

export interface ReplayResult {
  seconds: number;
}

/** The median seek times. */
export interface SeekTimes {
  byOffsetMs: number;
  byTimeMs: number;
}
