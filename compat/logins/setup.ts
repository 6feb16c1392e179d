import type { Broker } from './visits.ts';

/** A configuration, and what to try on each broker that has it. */
export interface Setup {
  readonly name: string;
  readonly plugins: string[];
  readonly conf: string[];
  /** Each must give the same on both brokers, and that must match the pattern, so that two failures do not pass. */
  readonly cases: [name: string, expected: RegExp, run: (broker: Broker) => Promise<string[]>][];
  close(): void;
}

export const ALL_OK = /^(ok\n?)+$/;
export const LOGIN_REFUSED = /^Handshake terminated by server: 403/;
export const VHOST_REFUSED = /ConnectionClose|530/;
export const SOME_REFUSED = /^(?=.*^ok$)(?=.*403)/ms;
