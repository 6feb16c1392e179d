import { DEFAULT_MEMORY_LIMITS, type MemoryLimits } from '../store/memory-budget.ts';

export interface Settings {
  readonly channelMax: number;
  readonly frameMax: number;
  readonly heartbeatSeconds: number;
  readonly maxBodyBytes: number;
  /** The publishes that one transaction may hold before its commit. */
  readonly maxTransactionBytes: number;
  /** The messages that one connection has begun to send and not finished, over all its channels. */
  readonly maxUnfinishedBytes: number;
  /** A method on a channel, which only its arguments can make large. Decoded, they take many times their size. */
  readonly maxMethodBytes: number;
  readonly maxConnections: number;
  readonly handshakeTimeoutMs: number;
  /** How long a delivery may stay unacknowledged, unless its queue has `x-consumer-timeout`. */
  readonly ackTimeoutMs: number;
  /** Below this much free disk, publishers are blocked. It leaves room to reopen and to compact the store. */
  readonly minFreeDiskBytes: number;
  readonly memory: MemoryLimits;
}

/** RabbitMQ's defaults, where it has the setting. */
export const DEFAULT_SETTINGS: Settings = {
  channelMax: 2047,
  frameMax: 131_072,
  heartbeatSeconds: 60,
  maxBodyBytes: 16 * 1024 * 1024,
  maxTransactionBytes: 256 * 1024 * 1024,
  maxUnfinishedBytes: 256 * 1024 * 1024,
  maxMethodBytes: 32 * 1024,
  maxConnections: 65_536,
  handshakeTimeoutMs: 10_000,
  ackTimeoutMs: 30 * 60_000,
  minFreeDiskBytes: 128 * 1024 * 1024,
  memory: DEFAULT_MEMORY_LIMITS,
};
