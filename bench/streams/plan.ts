// What the benchmark asks of its load generator, and the settings that both brokers get.
import type { Traffic } from '../../src/cli/perf/workloads.ts';

/** The window is that of the confirms. */
export const TRAFFIC: Traffic = { bodyBytes: 256, route: 'queue', window: 5000, durable: true };
export const PREFETCH = 5000;
/** Deliveries that one ack covers at least. */
export const ACK_BATCH = 500;
export const SEEKS = 200;

/** By this time, the messages before this offset were confirmed, and no more than a window after it were sent. */
export type Checkpoint = { second: number; confirmed: number };

/** `messages` is the size of the stream once the task is done. */
export type Task =
  | { task: 'append'; messages: number; from: number }
  | { task: 'replay'; messages: number }
  | { task: 'seek'; messages: number; checkpoints: Checkpoint[] };

export type Job = Task & { url: string; stream: string };

export interface Appended {
  seconds: number;
  checkpoints: Checkpoint[];
}

export interface Replayed {
  seconds: number;
}

/** Medians. */
export interface Sought {
  byOffsetMs: number;
  byTimeMs: number;
}
